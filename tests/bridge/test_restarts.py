"""A real bridge process that is killed, or asked to leave."""

import asyncio
import signal

import pytest

from tests.kit.processes import SHELL_TOOL

RUN = ("--reliable-delivery", "--host", "command", "--", *SHELL_TOOL)


@pytest.fixture
async def bridge(clawhold, hub):
    await clawhold.pair()
    bridge = await clawhold.run(*RUN)
    await hub.reply()
    return bridge


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
async def test_a_turn_cut_short_is_ended_told_once_and_never_rerun(
    clawhold, hub, bridge, sleepers, sent
):
    hub.say(f"echo ran >> runs; trap '' TERM; {sleepers.escaping}")
    hub.say("echo one")
    hub.say("echo two")
    await sleepers.until(6)
    await hub.sync()
    bridge.send_signal(sent)
    code = await asyncio.wait_for(bridge.wait(), 5)
    assert code == (-sent if sent == signal.SIGKILL else 0)
    await sleepers.until(0, timeout=2)

    hub.switches.repeat_on_reconnect = 100
    await clawhold.run(*RUN)
    assert "was interrupted" in (await hub.reply()).text
    assert [(await hub.reply()).text for _ in range(2)] == ["one", "two"]
    assert await hub.ask("/stop") == "Nothing is running."
    assert (clawhold.cwd / "runs").read_text() == "ran\n"
    assert "Traceback" not in clawhold.log.read_text()


async def test_a_reply_that_was_not_sent_goes_out_once_after_a_kill(clawhold, hub, bridge):
    hub.switches.send_errors.append({"code": "send_rate_limited", "retry_after_ms": 600_000})
    hub.say("echo precious")
    await hub.until(lambda: not hub.switches.send_errors)
    bridge.kill()
    await bridge.wait()
    await clawhold.run(*RUN)
    assert (await hub.reply()).text == "precious"
    assert await hub.ask("/stop") == "Nothing is running."


async def test_t7_a_kill_during_a_stop_still_says_stopped_and_tells_the_next_turn(
    clawhold, hub, bridge, sleepers
):
    hub.say(f"trap '' TERM; {sleepers.sleep}")
    await sleepers.until(1)
    hub.say("/stop")
    await hub.sync()
    bridge.kill()
    await bridge.wait()
    await sleepers.until(0, timeout=2)
    await clawhold.run("--host", "command", "--", "cat")
    assert (await hub.reply()).text == "Stopped."
    assert "Your owner stopped an earlier request" in await hub.ask("next")


async def test_a_session_id_outlasts_a_kill(clawhold, hub):
    await clawhold.pair()
    sessions = []
    for _ in range(2):
        bridge = await clawhold.run("--host", "command", "--", "echo", "id={session}")
        hub.say("hello")
        while not (reply := (await hub.reply()).text).startswith("id="):
            pass
        sessions.append(reply)
        bridge.kill()
        await bridge.wait()
    assert sessions[0] == sessions[1] != "id={session}"
