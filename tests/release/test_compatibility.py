"""What follows a release's docs, or was written by that release, works with today's code."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.kit.shell import SOURCE

SURFACE = Path(__file__).with_name("surface.py")
FIRST_CONFIG = """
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
ADDED_KEYS = """
question-timeout = 600
social = true
follow-ups = "steer"
host-commands = false
timezone = "Europe/Madrid"
"""
CONFIGS = {"14157de": FIRST_CONFIG, "42ca9bb": ADDED_KEYS + FIRST_CONFIG}
"""Each has every key that its release knows."""
UPGRADE_STEP = "unconfined-guests = true"
"""What the changelog tells the owner of such a config to add."""
PRIVATE = {"Agent.home", "Agent.limits", "Agent.pace", "Agent.stored", "Hub.gateway"}
"""The docs name these only to say that they are private."""
REMOVED = (".moves_sessions",)
"""The changelog names these. A host that still sets one keeps working."""


def words_in_code(*pages):
    """The words in these pages' code spans and blocks. A dash counts as an underscore."""
    text = "\n".join(page.read_text() for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    return {word.strip("-").replace("-", "_") for word in re.findall(r"[\w-]+", code)}


def documented(surface, release):
    """The lines of a release's surface that a reader of its user docs can know."""
    docs = release / "docs"
    pages = {release / "README.md", *docs.glob("*.md")} - {docs / "architecture.md"}
    anywhere, in_library = words_in_code(*pages), words_in_code(docs / "library.md")

    def is_shown(line):
        name, *rest = line.split()
        if name == "clawhold":
            return {word.strip("-").replace("-", "_") for word in rest} <= anywhere
        if name in PRIVATE or name.endswith(REMOVED):
            return False
        # Every export is public, and `Options` has the config's keys.
        export, *members = name.split(".")
        return {*members, *rest[1:2]} <= (anywhere if export == "Options" else in_library)

    return set(filter(is_shown, surface))


def paths(value, above=""):
    """The place of each key in some JSON."""
    if isinstance(value, list):
        return {path for each in value for path in paths(each, above)}
    if isinstance(value, dict):
        return {path for key, each in value.items() for path in paths(each, f"{above}/{key}")}
    return {above}


async def test_nothing_documented_has_gone_and_no_more_is_needed(clawhold, release, as_released):
    async def surface():
        result = await clawhold.execute(sys.executable, SURFACE)
        assert result.code == 0, result.err
        lines = set(result.out.splitlines())
        needs = {tuple(line.split(" needs ")) for line in lines if " needs " in line}
        return {line for line in lines if " needs " not in line}, needs

    with as_released():
        had, needed = await surface()
    had = documented(had, release)
    assert {"Agent.pair takes code in place 1", "Turn.text", "clawhold run --host codex"} <= had
    has, needs = await surface()
    assert had <= has, had - has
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
async def test_a_released_config_service_file_and_store_work_together(
    clawhold, hub, release, as_released
):
    config = CONFIGS[release.name]
    with as_released():
        await clawhold.pair()
        (clawhold.home / "config.toml").write_text(config)
        unit = (await clawhold("service", "install", "--print", "--turn-timeout", "90")).out
        bridge = await clawhold.run()
        await hub.reply()
        prompt_before = await hub.ask("my word is quince")
        json_before = [(await clawhold(order, "--json")).json for order in ("status", "report")]
        bridge.terminate()
        assert await bridge.wait() == 0
    (clawhold.home / "config.toml").write_text(UPGRADE_STEP + config)

    settings = [line.partition("=")[::2] for line in unit.splitlines()]
    variables = (shlex.split(value)[0] for key, value in settings if key == "Environment")
    clawhold.env = dict(each.split("=", 1) for each in variables) | {"PYTHONPATH": SOURCE}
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
