"""What was written for the release, or by it, works with today's code."""

import json
import shlex
import sys
from pathlib import Path

import pytest

SURFACE = Path(__file__).with_name("surface.py")
CONFIG = """
host = "command"
command = "sh -c 'pwd; cat'"
workdir = "../work"
permissions = "read-only"
turn-timeout = 60
friends = true
groups = true
reliable_delivery = true
language = "es"
model = ""
progress = "off"
unstoppable = false
transcribe = ["cat", "{file}"]

[projects]
top = "/"
"""
"""It has every key that the release knows."""


def paths(value, above=""):
    """The place of each key in some JSON."""
    if isinstance(value, list):
        return {path for each in value for path in paths(each, above)}
    if isinstance(value, dict):
        return {path for key, each in value.items() for path in paths(each, f"{above}/{key}")}
    return {above}


async def test_no_name_argument_or_flag_has_gone_and_no_more_are_needed(clawhold, as_released):
    async def surface():
        result = await clawhold.execute(sys.executable, SURFACE)
        assert result.code == 0, result.err
        lines = set(result.out.splitlines())
        needs = {tuple(line.split(" needs ")) for line in lines if " needs " in line}
        return {line for line in lines if " needs " not in line}, needs

    with as_released():
        had, needed = await surface()
    has, needs = await surface()
    assert had < has, had - has
    assert {(name, argument) for name, argument in needs if name in had} <= needed


async def test_a_released_program_runs(clawhold, hub, release, as_released):
    program = sys.executable, release / "examples/whole_agent.py"
    with as_released():
        process = await clawhold.start(*program, hub.new_code())
    await hub.reply()
    await hub.sync()
    process.terminate()
    await process.wait()

    await clawhold.start(*program)
    assert await hub.ask("hello") == "HELLO"
    hub.say("slowly")
    assert await hub.ask("/stop") == "Stopped."
    result = await clawhold.execute(sys.executable, release / "examples/hub_test_kit.py")
    assert (result.code, result.out) == (0, "passed\n")


async def test_a_released_client_of_the_core_prints_the_same(clawhold, hub, release, as_released):
    agent, group = hub.add_agent(), hub.add_group("Club")
    frames = [hub.message([text]) for text in ("hello", "/STOP", "/new")]
    frames.append(hub.message(["/new"], chat=group))
    ids = agent.user.id, hub.owner.id, agent.chat.id
    program = sys.executable, release / "examples/own_socket.py", *ids
    stdin = "\n".join(map(json.dumps, frames)).encode()
    with as_released():
        before = await clawhold.execute(*program, stdin=stdin)
    assert "HELLO" in before.out
    assert await clawhold.execute(*program, stdin=stdin) == before


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
async def test_a_released_config_service_file_and_store_work_together(clawhold, hub, as_released):
    with as_released():
        await clawhold.pair()
        (clawhold.home / "config.toml").write_text(CONFIG)
        unit = (await clawhold("service", "install", "--print", "--turn-timeout", "90")).out
        bridge = await clawhold.run()
        await hub.reply()
        prompt_before = await hub.ask("my word is quince")
        json_before = [(await clawhold(order, "--json")).json for order in ("status", "report")]
        bridge.terminate()
        assert await bridge.wait() == 0
    # The changelog's one upgrade step for this config.
    (clawhold.home / "config.toml").write_text(f"unconfined-guests = true{CONFIG}")

    settings = [line.partition("=")[::2] for line in unit.splitlines()]
    variables = (shlex.split(value)[0] for key, value in settings if key == "Environment")
    clawhold.env = dict(each.split("=", 1) for each in variables)
    await clawhold.start(*shlex.split(dict(settings)["ExecStart"]))

    prompt = await hub.ask("what is my word?")
    assert prompt.startswith(str(clawhold.cwd))
    assert "quince" in prompt
    headings = [line for line in prompt_before.splitlines() if line.startswith("#")]
    assert headings
    assert set(headings) <= set(prompt.splitlines())
    assert "conversación" in await hub.ask("/new")
    for order, before in zip(("status", "report"), json_before, strict=True):
        assert paths(before) <= paths((await clawhold(order, "--json")).json)
