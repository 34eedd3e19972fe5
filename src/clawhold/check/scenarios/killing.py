"""How soon and how surely `/stop` ends a host."""

import time

from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.stops import STOP, hold_busy, stop
from clawhold.check.stage import Stage
from clawhold.check.turns import OnSignal
from clawhold.check.wording import quote

_HOSTS: dict[OnSignal, str] = {
    "exits cleanly": "whose host exits with 0 on SIGTERM",
    "ignores": "whose host ignores SIGTERM",
    "its child ignores": "whose host has a child in its group that ignores SIGTERM",
}


@scenario("T1", "S1", needs="S1")
async def stop_at_once(stage: Stage) -> None:
    # A busy computer can delay one kill, so only a delay that comes every time counts.
    lapse = await _time_a_stop(stage) and await _time_a_stop(stage) and await _time_a_stop(stage)
    if lapse:
        stage.refute(*lapse)
    else:
        stage.report.confirm("T1")


async def _time_a_stop(stage: Stage) -> tuple[str, Evidence] | None:
    turn, asked_at = await stage.hold(), time.time()
    watch = await stop(stage, turn)
    await stage.lull()
    messages = watch.messages()
    first, last = (message.accepted_at / 1000 for message in (messages[0], messages[-1]))
    if (early := turn.ended_at - last) > stage.options.patience / 20:
        seen = f"{quote(messages[-1].text)} {early:.1f} s before the host ended"
        return "S1", Evidence(STOP, "the host ended by the time of the last reply", seen)
    if (late := min(first, turn.ended_at) - asked_at) > 3 * stage.glance:
        return "T1", Evidence(STOP, "the turn ended at once", f"nothing for {late:.1f} s")
    return None


@scenario("T2", "T3", needs="S1")
async def stop_a_host_that_resists(stage: Stage) -> None:
    if not stage.last_turn().call.is_process:
        return
    for on_signal in _HOSTS:
        await _stop_a_host(stage, on_signal)


async def _stop_a_host(stage: Stage, on_signal: OnSignal) -> None:
    turn, watch = await hold_busy(stage, on_signal), stage.watch()
    stage.say("/stop")
    # Ten seconds between SIGTERM and SIGKILL are common, and the platform sets no limit.
    seconds = 1.5 * stage.patience
    is_gone = await stage.within(
        seconds, lambda: not (turn.is_alive or stage.host.child_is_alive(turn, "grouped"))
    )
    sent = f"{STOP} {_HOSTS[on_signal]}"
    seen = f"{'the host' if turn.is_alive else 'its child'} still running {seconds:g} s later"
    if stage.judge("T2", is_gone, sent=sent, expected="the whole group ended", seen=seen):
        await stage.require(watch.replies, sent=sent, expected="a reply", rule="S1")
        stage.stopped[turn] = stage.watch()
        stage.stopped[turn].first_event = watch.first_event
    await stage.settle()
