"""What lasts: the handled set, the identity and the notes, across replays and restarts."""

from clawhold.check import wording
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote


@scenario("R7")
async def replay_commands(stage: Stage) -> None:
    # `/new` goes first, so that a handled set which it wipes is left for N3 to find.
    outcomes = [await stage.send(command) for command in ("/new", "/stop", "/help")]
    frames = [outcome.frame for outcome in outcomes if outcome.was_obeyed]
    known = [reply for outcome in outcomes for reply in outcome.replies]
    if not frames:
        stage.report.skip("R7", because="The client answered no command that could be replayed.")
        return

    watch = stage.watch()
    for frame in frames:
        stage.hub.deliver(frame)
    is_kept = (await stage.ask()).continues(outcomes[-1].turn) or not stage.keeps_sessions
    repeated = wording.repeats(watch.replies(), known)
    sent = '"/new", "/stop" and "/help" again under the same message ids'
    seen = quote(*repeated) if repeated else "a new session"
    if repeated or not is_kept:
        stage.report.refute("R7", Evidence(sent, "nothing", seen))
        return

    watch = stage.watch()
    await stage.restart(*frames)
    await stage.ask()
    repeated = wording.repeats(watch.replies(), set(known) - set(stage.greeting))
    stage.report.judge(
        "R7",
        not repeated,
        sent=f"{sent}, after a restart",
        expected="nothing",
        seen=quote(*repeated),
    )


@scenario("N3", needs="R7")
async def see_what_new_keeps(stage: Stage) -> None:
    report = stage.report
    handled = await stage.send("Remember this")
    watch = stage.watch()
    await stage.send("/new")
    stage.hub.deliver(handled.frame)
    await stage.ask()
    report.judge(
        "N3",
        not watch.unasked_turns(),
        sent='"/new", then an earlier message again under the same id',
        expected="no turn for it",
        seen="a turn",
    )
    lost = [str(path.relative_to(stage.state)) for path in stage.notes if not path.exists()]
    report.judge(
        "N3", not lost, sent='"/new"', expected="the notes kept", seen=f"{quote(*lost)} gone"
    )

    await stage.restart()
    await stage.ask()
    greetings = wording.repeats(watch.replies(), stage.greeting)
    report.judge(
        "N3",
        not greetings or await _greets_at_every_start(stage),
        sent='"/new", then a restart',
        expected="no second greeting",
        seen=quote(*greetings),
    )


async def _greets_at_every_start(stage: Stage) -> bool:
    watch = stage.watch()
    await stage.restart()
    await stage.ask()
    return await stage.within(
        stage.moment, lambda: wording.repeats(watch.replies(), stage.greeting)
    )


@scenario("S7", needs="S5")
async def change_the_language(stage: Stage) -> None:
    english = await stage.replies_to("/help")
    stage.hub.owner.locale = "zh-CN"
    await stage.restart()  # The platform has no signal for this: a client reads it on connecting.
    await stage.ask()
    chinese = (await stage.send("/help")).replies
    if wording.has_chinese(chinese) and not wording.has_chinese(english):
        stage.report.confirm("S7")
        stage.report.remark("S7", "/help went from English to Chinese with the owner's locale.")
    else:
        because = (
            "The replies did not follow the owner's locale. They may be written for one owner."
        )
        stage.report.skip("S7", because=because)
