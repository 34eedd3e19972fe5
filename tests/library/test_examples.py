"""Each example, run as its docstring says."""

import json
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


async def test_the_whole_agent_answers_and_can_be_stopped(clawhold, hub):
    await clawhold.start(sys.executable, EXAMPLES / "whole_agent.py", hub.new_code())
    await hub.reply()
    assert await hub.ask("hello") == "HELLO"
    hub.say("slowly")
    assert await hub.ask("/stop") == "Stopped."
    assert "new conversation" in await hub.ask("/new")


async def test_the_notebook_exports_what_was_said_since_new(clawhold, hub, tmp_path):
    program = EXAMPLES / "notebook.py", hub.new_code(), "--folder", tmp_path / "notes"
    await clawhold.start(sys.executable, *program, "--", "sort")
    await hub.reply()
    assert await hub.ask("pears\napples") == "apples\npears"
    await hub.ask("/new")
    assert await hub.ask("export") == "The notebook is empty."
    await hub.ask("plums")
    assert await hub.ask("export") == "Here is your notebook."
    assert hub.media[(await hub.reply()).fragments[0]["url"]] == b"plums\n"


@pytest.mark.real_hosts
@pytest.mark.timeout(300)
async def test_the_notebook_passes_the_check(clawhold):
    client = """
        export CLAWHOLD_HOME="$CLAWHOLD_CHECK_STATE"
        cd "$CLAWHOLD_CHECK_STATE"
        exec "$0" "$1" "$CLAWCHAT_CONNECT_CODE" --guests -- "$CLAWHOLD_CHECK_TOOL" {session}
    """
    command = "sh", "-c", client, sys.executable, EXAMPLES / "notebook.py"
    result = await clawhold("check", "--", *command)
    assert result.code == 0, result.out
    assert "Tier reached: L1" in result.out


async def test_the_own_socket_client_decides_each_frame(clawhold, hub):
    agent = hub.add_agent()
    group = hub.add_group("Club")
    hello = hub.message(["hello"])
    frames = [
        *(hello, hello, hub.message(["/STOP"]), hub.message(["/stop"], chat=group)),
        *(hub.message(["/new"], chat=group), hub.message(["mine"], sender=agent.user)),
    ]
    lines = "\n".join(["not JSON", *map(json.dumps, frames)])
    ids = agent.user.id, hub.owner.id, agent.chat.id
    script = EXAMPLES / "own_socket.py"
    result = await clawhold.execute(sys.executable, script, *ids, stdin=lines.encode())
    shout, stop, new = result.out.splitlines()
    assert (shout, stop) == (f"{agent.chat.id} HELLO", f"{agent.chat.id} Nothing is running.")
    assert new.startswith(f"{agent.chat.id} In the group {group.id}")


async def test_the_test_kit_example_passes(clawhold):
    result = await clawhold.execute(sys.executable, EXAMPLES / "hub_test_kit.py")
    assert (result.code, result.out) == (0, "passed\n")
