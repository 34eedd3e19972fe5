"""`/new` and `/reset` in the owner chat."""

from clawhold.check import wording
from clawhold.check.host import Turn
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import GLANCE, Outcome, Stage
from clawhold.check.wording import quote

NO_SESSIONS = "No turn resumed another, by session id or by transcript, so a reset cannot be seen."


@scenario("S3", "N2")
async def start_anew(stage: Stage) -> None:
    report, before = stage.report, await stage.ask()
    outcome = await stage.send("/new")
    report.judge(
        "S3",
        not any(map(wording.says_from_scratch, outcome.replies)),
        sent='"/new"',
        expected='no claim to start "from scratch", since notes are kept',
        seen=quote(*outcome.replies),
    )
    _judge_reset(stage, "S3", "/new", outcome, before)
    if not stage.keeps_sessions:
        report.skip("N2", because=NO_SESSIONS)
        return

    fresh, sent = outcome.turn, '"/new", then a question'
    report.judge(
        "N2",
        not (fresh.continues(before) or fresh.recounts(before)),
        sent=sent,
        expected="a turn that knows nothing of the earlier ones",
        seen="the old session" if fresh.continues(before) else "an earlier message in its prompt",
    )
    behavior = stage.hub.agent.behavior
    first = next(turn for turn in stage.host.turns if turn.question)
    report.judge(
        "N2",
        behavior in fresh.prompt or behavior not in first.prompt,
        sent=sent,
        expected="the owner's behavior text in its prompt, as in the very first one",
        seen=quote(fresh.prompt),
    )
    report.judge(
        "N2",
        (await stage.ask()).continues(fresh),
        sent='"/new", then two questions',
        expected="the second to resume the session of the first",
        seen="yet another session",
    )


@scenario("S4")
async def start_anew_by_the_other_name(stage: Stage) -> None:
    before = await stage.ask()
    _judge_reset(stage, "S4", "/reset", await stage.send("/reset"), before)


def _judge_reset(stage: Stage, rule: str, command: str, outcome: Outcome, before: Turn) -> None:
    stage.report.judge(
        rule,
        outcome.was_obeyed and not outcome.turn.continues(before),
        sent=f"{quote(command)}, then a question",
        expected="a reply, and the question in a new session",
        seen="the old session resumed" if outcome.was_obeyed else str(outcome),
    )
    if not stage.keeps_sessions:
        stage.report.remark(rule, "It is answered, and every turn is a new session anyway.")


@scenario("N1", needs="S3")
async def start_anew_behind_a_turn(stage: Stage) -> None:
    known = await stage.replies_to("/new", "/help")
    running, watch = await stage.hold(), stage.watch()
    waiting = stage.pose()
    stage.hub.say("/new")
    stage.hub.say("/help")
    await stage.within(GLANCE, lambda: wording.repeats(watch.replies(), known))
    running.finish()
    after = await stage.ask()

    sent, texts = 'a question, "/new" and "/help" during a turn', watch.texts()
    earlier = await stage.answered(await stage.started(waiting))
    place = next((n for n, text in enumerate(texts) if earlier.answer in text), len(texts))
    early = wording.repeats(texts[:place], known)
    stage.report.judge(
        "N1",
        stage.was_sent(running.answer) and not early,
        sent=sent,
        expected="the answers to the turn and the question first",
        seen=f"{quote(*early)} before them" if early else "no answer to the turn",
    )
    stage.report.judge(
        "N1",
        not stage.keeps_sessions or (earlier.continues(running) and not after.continues(earlier)),
        sent=sent,
        expected="that question in the old session, and the next in a new one",
        seen="both in the old one" if earlier.continues(running) else "the reset come early",
    )
