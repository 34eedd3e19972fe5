"""Local control of a running bridge, and looking at it."""

import asyncio
import signal
import stat

import pytest

from clawhold import Action, Phrasebook, Said
from clawhold.errors import SetupError
from tests.kit.processes import shell_host


async def test_status_works_with_and_without_a_bridge(rig, hub, clawhold):
    host = await rig.start()
    host.resume_command = lambda session: ["puppet", "--resume", session]
    await rig.begin("one")
    hub.say("two")
    await hub.sync()
    shown = (await clawhold("status")).out
    assert "running Puppet, connected" in shown
    assert "owner chat: turn running for" in shown
    assert f"cd {rig.workdir} && puppet --resume session-1" in shown

    await rig.stop()
    [agent] = (await clawhold("status", "--json")).json["agents"]
    assert (agent["paired"], agent["running"]) == (True, False)
    assert [(c["waiting"], c["session"]) for c in agent["conversations"]] == [(1, "session-1")]
    assert hub.grants[-1].access not in shown + str(agent)


async def test_stop_returns_once_the_processes_are_gone(rig, hub, clawhold, sleepers):
    await rig.start(shell_host())
    assert stat.S_IMODE(rig.agent.home.control.stat().st_mode) == 0o600
    assert (await clawhold("stop")).out == "Nothing is running.\n"
    hub.say(f"trap '' TERM; {sleepers.escaping}")
    await sleepers.until(6)
    assert (await clawhold("stop")).out == "Stopped.\n"
    assert sleepers.alive() == []
    assert (await hub.reply()).text == "Stopped."


async def test_stop_ends_a_friends_turn_and_no_other(rig, hub, clawhold):
    await rig.start(friends=True)
    friend = hub.add_friend("Sam")
    owners, friends = await rig.begin("mine"), await rig.begin("theirs", chat=friend)
    assert (await clawhold("stop", "--chat", friend.id)).out == "Stopped.\n"
    assert (owners.is_over.is_set(), friends.is_over.is_set()) == (False, True)
    assert "not a chat's id" in (await clawhold("stop", "--chat", "Sam")).err


async def test_send_brings_text_and_a_file_to_the_owner(rig, hub, puppet, clawhold):
    (clawhold.cwd / "build.log").write_text("green")
    result = await clawhold("send", "-", "--file", "build.log", stdin="déployé\n".encode())
    assert result.out == "Sent.\n"
    assert (await hub.reply()).text == "déployé"
    assert hub.media[(await hub.reply()).fragments[0]["url"]] == b"green"
    assert "never sent" in (await clawhold("send", "--file", rig.agent.home.database)).err
    assert "nothing to send" in (await clawhold("send")).err


async def test_ask_returns_at_once_and_is_never_a_command(hub, puppet, clawhold):
    assert (await clawhold("ask", "/stop")).code == 0
    played = await puppet.next()
    assert played.text == "/stop"
    played.answer("read")
    assert (await hub.reply()).text == "Asked at the computer:\n> /stop\n\nread"


async def test_attach_goes_on_with_a_session_from_the_desk(rig, puppet, clawhold):
    await rig.exchange("hello")
    assert "replaces the session session-1" in (await clawhold("attach", "desk-7")).out
    assert (await rig.begin("go on")).turn.session == "desk-7"
    assert "A turn is running" in (await clawhold("attach", "desk-8")).err
    assert "not a session id" in (await clawhold("attach", "--", "--flag")).err


@pytest.mark.parametrize("order", ["stop", "send hi", "ask hi", "attach id"])
async def test_without_a_bridge_each_says_how_to_start_one(clawhold, order):
    result = await clawhold(*order.split())
    assert (result.code, result.out) == (1, "")
    assert "clawhold run" in result.err


async def test_p1_the_report_reaches_l1_and_sends_nothing(rig, hub, clawhold):
    before = len(hub.requests), len(hub.frames)
    report = (await clawhold("report", "--json")).json
    assert report["capability"] == {"reached": "L1"}
    assert any("reliable delivery" in trap for trap in report["traps"])
    assert (len(hub.requests), len(hub.frames)) == before


@pytest.mark.parametrize("granted", [True, False])
async def test_the_report_goes_by_the_delivery_that_was_granted(rig, hub, clawhold, granted):
    hub.switches.grant_reliable = granted
    await rig.restart(reliable_delivery=True)
    traps = (await clawhold("report", "--json", "--reliable-delivery")).json["traps"]
    assert any("reliable delivery" in trap for trap in traps) != granted


async def test_status_does_not_hang_on_a_suspended_bridge(rig, clawhold):
    await rig.stop()
    bridge = await clawhold.run("--host", "command", "--", "cat")
    bridge.send_signal(signal.SIGSTOP)
    rig.tune(handshake=0.1)
    with pytest.raises(SetupError, match="does not answer"):
        await rig.agent.status()


@pytest.mark.parametrize("speaker", ["desk", "agent"])
async def test_a_yes_after_other_words_approves_nothing(rig, hub, puppet, clawhold, speaker):
    played = await rig.begin("work")
    verdict = asyncio.ensure_future(played.turn.owner.approve(Action("run", "make")))
    await hub.reply()
    if speaker == "desk":
        await clawhold("send", "Shall I mail it?")
    else:
        played.emit(Said("Shall I mail it?", "message"))
    await hub.reply()
    assert await hub.ask("yes") == Phrasebook().say("approval.unclear")
    assert not verdict.done()
    hub.say("/approve")
    assert await verdict
