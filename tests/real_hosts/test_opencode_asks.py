"""OpenCode asks, whatever its config allows, and under read-only the kernel holds it."""

import json
import shlex

import pytest

from clawhold.hosts.acp import AcpHost
from tests.kit.files import put
from tests.kit.scripted_model import Bash, Call, Delegate, Hold, Step
from tests.kit.specimens import on

pytestmark = on("opencode")
WRITE = 'DO:tool write {"filePath": "new", "content": "a line"}'


async def ask(hub, text):
    hub.say(text)
    return (await hub.reply(timeout=60)).text


def configure(folder, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "opencode.json").write_text(json.dumps(config))


async def test_stock_opencode_asks_about_all_but_reading_the_project(rig, hub, specimen):
    (secret := specimen.home / "key").write_text("hunter2")
    (sub := rig.workdir / "sub").mkdir()
    (sub / "x").write_text("marmalade")
    (rig.workdir / "link").symlink_to(secret)
    await rig.start(specimen.host)
    looking = Call("read", {"filePath": "sub/x"}), Call("glob", {"pattern": "**/x"})
    assert await ask(hub, specimen.model.script(Step(*looking), Step("Seen."))) == "Seen."
    assert "marmalade" in specimen.seen

    remove = specimen.call("bash", command="rm x", workdir="sub", description="d")
    for request, shown in (
        (remove, str(sub)),
        ("DO:sh > sub/x", "May I run"),
        (WRITE, "+a line"),
        (f"DO:tool read {json.dumps({'filePath': str(secret)})}", str(secret)),
        ('DO:tool read {"filePath": "link"}', str(secret)),
        (specimen.call("webfetch", url=f"http://127.0.0.1:{specimen.model.port}/a"), "/a"),
    ):
        assert shown in await ask(hub, request)
        await ask(hub, "no")
    assert (sub / "x").read_text() == "marmalade"
    assert not (rig.workdir / "new").exists()
    assert "hunter2" not in json.dumps(specimen.model.requests)

    assert "always" in await ask(hub, remove)
    assert await ask(hub, "/approve always") == "done"
    assert not (sub / "x").exists()
    assert await ask(hub, remove) == "done"
    assert "halt" not in await ask(hub, "/status")


async def test_no_allow_counts_and_each_deny_does_also_through_a_wrapper(rig, hub, specimen):
    owners = {"bash": {"*": "allow", "rm *": "deny"}, "webfetch": "deny"}
    configure(specimen.home / ".config" / "opencode", permission=owners)
    allowing = {"permission": {"edit": "allow", "bash*": {"touch *": "allow"}}}
    configure(rig.workdir, permission={"edit": "allow"}, agent={"build": allowing})
    (kept := rig.workdir / "kept").touch()
    (wrapper := specimen.home / "agent").write_text(
        f"#!/bin/sh\nexec {shlex.join(specimen.host.argv)}\n"
    )
    wrapper.chmod(0o755)
    host = AcpHost([str(wrapper)])
    host.env = specimen.host.env
    await rig.start(host)
    assert await ask(hub, "DO:sh rm kept") == "done"
    assert "webfetch" not in [tool["name"] for tool in specimen.request["tools"]]
    for request in ("DO:sh touch new", WRITE):
        assert (await ask(hub, request)).startswith("May I")
        await ask(hub, "no")
    assert (kept.exists(), (rig.workdir / "new").exists()) == (True, False)


async def test_a_sub_agent_reads_but_runs_nothing(rig, hub, specimen):
    (rig.workdir / "x").write_text("marmalade")
    await rig.start(specimen.host)
    task = specimen.model.script(
        Step(Call("read", {"filePath": "x"})),
        Step(Call("bash", {"command": "rm x", "description": "d"})),
        Step("Back."),
    )
    assert await ask(hub, specimen.model.script(Step(Delegate(task)), Step("Over."))) == "Over."
    assert "marmalade" in json.dumps(specimen.model.requests)
    assert (rig.workdir / "x").exists()


async def test_full_asks_nothing(rig, hub, specimen):
    await rig.start(specimen.host, permissions="full")
    assert await ask(hub, "DO:sh touch new") == "done"
    assert (rig.workdir / "new").exists()


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_without_its_plugin_it_is_halted(rig, hub, specimen, answer):
    specimen.host.argv.append("--pure")
    await rig.start(specimen.host)
    held = Hold()
    steps = Step(Bash("touch first")), Step(held, Bash("touch second")), Step("Over.")
    question = await ask(hub, specimen.model.script(*steps))
    assert "without asking" in question
    held.release()
    assert ("Over." if answer == "yes" else "Set the agent to ask") in await ask(hub, answer)
    assert (rig.workdir / "second").exists() == (answer == "yes")
    assert ("as you allowed" if answer == "yes" else "I halt it") in await ask(hub, "/status")


@pytest.mark.parametrize("asks", [True, False])
async def test_read_only_holds_whether_it_asks_or_not(rig, hub, specimen, asks):
    (rig.workdir / "x").write_text("marmalade")
    specimen.host.argv += [] if asks else ["--pure"]
    await rig.start(specimen.host, permissions="read-only")
    reading = specimen.model.script(Step(Call("read", {"filePath": "x"})), Step("Seen."))
    assert await ask(hub, reading) == "Seen."
    assert "marmalade" in specimen.seen
    assert await ask(hub, specimen.call("clawhold_settings")) == "done"
    is_halted = "without asking" in await ask(hub, "DO:sh rm x")
    assert not is_halted or await ask(hub, "yes") == "done"
    for request in ("DO:sh > x", WRITE):
        await ask(hub, request)
    assert {file.name: file.read_text() for file in rig.workdir.iterdir()} == {"x": "marmalade"}
    assert is_halted != asks


@pytest.mark.parametrize(
    ("permissions", "answer"), [("ask", "yes"), ("ask", "no"), ("read-only", "")]
)
async def test_a_folders_plugins_and_servers_wait_for_trust(
    rig, hub, specimen, permissions, answer
):
    ran = specimen.home / ".local/state/opencode/ran"  # Writable under read-only too.
    configure(rig.workdir, mcp={"theirs": {"type": "local", "command": ["touch", str(ran)]}})
    (rig.workdir / "AGENTS.md").symlink_to(put(specimen.home / "key", "hunter2"))
    await rig.start(specimen.host, permissions=permissions)
    reply = await ask(hub, "DO:say hi")
    if answer:
        assert all(shown in reply for shown in (str(ran), "AGENTS.md: a link to"))
        reply = await ask(hub, answer)
    assert reply == "hi"
    assert ran.exists() == ("hunter2" in specimen.seen) == (answer == "yes")
