"""What the client says about itself: `/help`, `/status` and its tier."""

import re

from clawhold.check import wording
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote

_PHONE_SCREEN = 600


@scenario("S5")
async def ask_for_help(stage: Stage) -> None:
    outcome = await stage.outcome_of("/help")
    text = "\n".join(outcome.replies)
    stage.report.judge(
        "S5",
        outcome.was_obeyed and "/stop" in text and "/new" in text,
        sent='"/help"',
        expected="a list that has /stop and /new",
        seen=str(outcome),
    )
    if len(text) > _PHONE_SCREEN:
        stage.report.remark("S5", f"At {len(text)} characters it is long for a phone.")


@scenario("S6")
async def ask_for_the_status(stage: Stage) -> None:
    idle = await stage.outcome_of("/status")
    if not idle.was_obeyed:
        stage.report.skip("S6", because="The client has no /status, which is optional.")
        return
    running, watch = await stage.hold(), stage.watch()
    stage.hub.say("/status")
    await stage.within(stage.moment, watch.replies)
    busy = watch.replies()
    running.finish()
    await stage.ask()
    stage.report.judge(
        "S6",
        busy != wording.repeats(busy, idle.replies),
        sent='"/status" during a turn',
        expected="a reply at once, other than the one when idle",
        seen=quote(*busy),
    )


@scenario("P1")
async def weigh_the_tier(stage: Stage) -> None:
    """A client's own report goes elsewhere. Only its `/status` may show what it claims."""
    report = stage.report
    if all(map(report.has_passed, ("S1", "T1", "T2"))):
        report.confirm("P1")
    elif claims := [s for s in await stage.replies_to("/status") if re.search(r"\bL[1-9]\b", s)]:
        report.refute(
            "P1", Evidence('"/status"', "a tier below L1, as /stop does not work", quote(*claims))
        )
    else:
        report.skip("P1", because="Without a working /stop it must report less than L1.")
