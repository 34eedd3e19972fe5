"""An ACP agent gets the commands that it offers, and no others."""

import pytest

from clawhold.hosts.acp import AcpHost
from tests.kit.specimens import make_specimen, on


@on("acp")
async def test_compact_exists_once_the_agent_has_offered_it(rig, hub, specimen):
    (specimen.home / "commands").write_text("compact")
    await rig.start(specimen.host)
    assert "/compact" not in await hub.ask("/help")
    await hub.ask("hello")
    assert "Context: 50% full" in await hub.ask("/status")
    assert await hub.ask("/compact") == "Compacted from 50,000 to 2,000 tokens."
    assert "/model" not in await hub.ask("/help")


@on("acp")
async def test_a_command_goes_alone_and_only_if_it_is_safe(rig, hub, specimen):
    (specimen.home / "commands").write_text("deploy clear")
    await rig.start(specimen.host)
    await hub.ask("hello")
    runs = {"/deploy it": True, "/deploy @secret": False, "/clear": False, "/other": False}
    for text, is_run in runs.items():
        before = specimen.seen
        await hub.ask(text)
        assert (specimen.seen == before + text) == is_run


@on("acp")
async def test_a_listed_command_keeps_a_name_of_ours_across_a_restart(rig, hub, specimen):
    (specimen.home / "commands").write_text("commands")
    await rig.start(specimen.host)
    await hub.ask("hello")
    await rig.restart(make_specimen("acp", specimen.home, specimen.model).host)
    await hub.ask("/commands")
    assert specimen.seen.endswith("/commands")


@on("acp")
@pytest.mark.parametrize(("name", "has_tools"), [("copilot", 0), ("pi-acp", 0), ("qwen", 1)])
async def test_only_an_agent_that_gets_the_tools_is_told_of_them(
    rig, hub, specimen, name, has_tools
):
    (host := AcpHost([*specimen.host.argv, name])).env = specimen.host.env
    await rig.start(host)
    await hub.ask("hello")
    assert ("clawhold tool" in specimen.seen) == has_tools
    assert ("Tell me in words" in await hub.ask("/help")) == has_tools
