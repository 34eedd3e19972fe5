"""A function in a process of its own can do all that one in this process can, and be ended."""

import sys

import psutil
import pytest

from clawhold import ProcessHost, SetupError
from tests.kit.responders import obey


@pytest.fixture
async def running(rig):
    await rig.start(ProcessHost(obey), friends=True)


async def test_a_stop_ends_its_own_conversations_process_and_all_that_it_started(
    running, rig, hub, sleepers
):
    friend = hub.add_friend("Ann")
    owners, friends = await hub.ask("pid"), await hub.ask("pid", chat=friend)
    hub.say(f"shell {sleepers.escaping}")
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert (sleepers.alive(), psutil.pid_exists(int(owners))) == ([], False)
    assert await hub.ask("pid", chat=friend) == friends

    owners = await hub.ask("pid")
    await hub.ask("/new")
    assert not psutil.pid_exists(int(owners))
    await rig.stop()
    assert not psutil.pid_exists(int(friends))


async def test_it_reaches_the_chat_and_the_owner(capfd, running, hub, tmp_path):
    asked = hub.say("chat", quote=(hub.owner, "earlier"))
    assert (await hub.reply()).text == "Owner: > earlier\n\nchat"
    assert (await hub.reply()).text == "no file"
    assert [(each.message_id, each.emoji) for each in hub.reactions] == [(asked, "👍")]
    assert "a line of its own" in capfd.readouterr().err

    assert "Which?" in await hub.ask("ask")
    assert "make" in await hub.ask("2")
    assert await hub.ask("/approve") == "['blue'] True"

    assert "make" in await hub.ask(f"withdraw {tmp_path / 'now'}")
    assert "waiting for your answer" in await hub.ask("/status")
    (tmp_path / "now").touch()
    await hub.until(lambda: hub.sent[-1].text == "withdrawn")
    hub.say("/status")
    await hub.until(lambda: "running for" in hub.sent[-1].text)
    assert "waiting for your answer" not in hub.sent[-1].text


async def test_it_outlives_an_exception_and_is_replaced_after_a_crash(running, hub):
    first = await hub.ask("pid")
    assert "ValueError: oops" in await hub.ask("raise oops")
    assert await hub.ask("pid") == first
    assert "exit code 3" in await hub.ask("die")
    assert int(await hub.ask("pid")) != int(first)


async def test_guests_cannot_pile_up_processes(running, hub, monkeypatch):
    monkeypatch.setattr("clawhold.hosts.own_process.host._OTHER_GUESTS", 1)
    pids = [await hub.ask("pid", chat=hub.add_friend(name)) for name in "ABC"]
    assert [psutil.pid_exists(int(pid)) for pid in pids] == [False, True, True]


async def test_a_function_that_cannot_be_imported_is_refused_at_the_start(rig):
    with pytest.raises(SetupError, match="at the top of a file"):
        await rig.agent.run(ProcessHost(lambda turn: ""))


async def test_a_program_without_a_main_guard_is_told_the_fix(clawhold):
    await clawhold.pair()
    (program := clawhold.cwd / "agent.py").write_text(
        "import asyncio, clawhold\n"
        "def respond(turn): return ''\n"
        "asyncio.run(clawhold.Agent().run(clawhold.ProcessHost(respond)))\n"
    )
    result = await clawhold.execute(sys.executable, program)
    assert result.code == 1
    assert 'only under `if __name__ == "__main__":`' in result.err
