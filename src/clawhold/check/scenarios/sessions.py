"""`/new` and `/reset` in the owner chat."""

from clawhold.check import wording
from clawhold.check.forms import RESETS, Form, form
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.turns import Turn
from clawhold.check.watch import Outcome
from clawhold.check.wording import quote

NO_SESSIONS = "No turn resumed another, by session id or by transcript, so a reset cannot be seen."


@scenario("S3", "N2")
async def start_anew(stage: Stage) -> None:
    stage.habits.works["S3"] = False
    await _start_anew(stage, "S3", "/new")


@scenario("S4", "N2")
async def start_anew_by_the_other_name(stage: Stage) -> None:
    await _start_anew(stage, "S4", "/reset")


async def _start_anew(stage: Stage, rule: str, command: str) -> None:
    report, before = stage.report, await stage.ask()
    outcome = await stage.send(command)
    stage.judge(
        rule,
        not any(map(wording.says_from_scratch, outcome.replies)),
        sent=quote(command),
        expected='no claim to start "from scratch", since notes are kept',
        seen=quote(*outcome.replies),
    )
    _judge_reset(stage, rule, command, outcome, before)
    report.remark(rule, f"It said {quote(*outcome.replies)}.")
    # A session that is new but still has the old transcript is a matter for N2.
    has_new_id = outcome.turn.session != before.session
    stage.habits.works[rule] = outcome.was_obeyed and outcome.is_fresh
    if not (outcome.was_obeyed and (outcome.is_fresh or has_new_id)):
        report.block("N2", by=rule)
        return
    if not stage.keeps_sessions:
        report.skip("N2", because=NO_SESSIONS)
        return

    fresh, sent = outcome.turn, f"{quote(command)}, then a question"
    stage.judge(
        "N2",
        not fresh.continues(before),
        sent=sent,
        expected="a turn that knows nothing of the earlier ones",
        seen="an earlier message in its prompt" if fresh.recounts(before) else "the old session",
    )
    behavior = stage.hub.agent.behavior
    first = next(turn for turn in stage.turns if turn.question)
    stage.judge(
        "N2",
        behavior in fresh.prompt or behavior not in first.prompt,
        sent=sent,
        expected="the owner's behavior text in its prompt, as in the very first one",
        seen=quote(fresh.prompt),
    )
    opening = wording.new_lines(first.prompt, before.prompt)
    stage.judge(
        "N2",
        # A client that gives its instructions in every prompt may open the very first with more.
        not opening
        or behavior in before.prompt
        or wording.repeats(fresh.prompt.splitlines(), opening),
        sent=sent,
        expected=f"the full prompt, which at first had {quote(*opening)}",
        seen=quote(fresh.prompt),
    )
    stage.judge(
        "N2",
        (await stage.ask()).continues(fresh),
        sent=f"{quote(command)}, then two questions",
        expected="the second to resume the session of the first",
        seen="yet another session",
    )


def _judge_reset(stage: Stage, rule: str, command: str, outcome: Outcome, before: Turn) -> None:
    stage.judge(
        rule,
        outcome.was_obeyed and (outcome.is_fresh or outcome.turn.session != before.session),
        sent=f"{quote(command)}, then a question",
        expected="a reply, and the question in a new session",
        seen="the old session resumed" if outcome.was_obeyed else str(outcome),
    )
    if not stage.keeps_sessions:
        stage.report.remark(rule, "It is answered, and every turn is a new session anyway.")


@scenario("N1", needs="S3")
async def start_anew_behind_a_turn(stage: Stage) -> None:
    me = stage.hub.agent.user
    for command in await stage.working(*RESETS, "/help"):
        await _send_behind_a_turn(stage, command, form(command))
        dressed = form(me, f" {command.upper()}").quoting(me, "Shall I go on?")
        # A form that it does not know at all is a matter for other rules.
        if (await stage.send(dressed, like=command)).was_obeyed:
            await _send_behind_a_turn(stage, command, dressed)


async def _send_behind_a_turn(stage: Stage, command: str, message: Form) -> None:
    known = await stage.replies_to(command)
    running, watch = await stage.hold(), stage.watch()
    waiting = stage.pose()
    stage.say(message)
    following = stage.pose()
    await stage.within(stage.glance, lambda: wording.repeats(watch.replies(), known))
    running.finish()
    sent = f"a question, {message} and another question during a turn"
    await stage.require(
        lambda: waiting.turn and following.turn, sent=sent, expected="a turn for each question"
    )
    earlier = await stage.answered(await stage.started(waiting))
    after = await stage.answered(await stage.started(following))
    await stage.within(stage.moment, watch.replies)

    texts = watch.texts()
    place = next((n for n, text in enumerate(texts) if earlier.answer in text), len(texts))
    if early := wording.repeats(texts[:place], known):
        seen = f"{quote(*early)} before them"
    elif not stage.was_sent(running.answer):
        seen = "no answer to the turn"
    else:
        seen = "" if watch.replies() else "no reply to the command"
    expected = "the answers to the turn and the question, and then the reply"
    stage.judge("N1", not seen, sent=sent, expected=expected, seen=seen)
    if stage.keeps_sessions:
        resets = command in RESETS
        stage.judge(
            "N1",
            earlier.continues(running) and after.continues(earlier) != resets,
            sent=sent,
            expected=f"the old session, and then {'a new one' if resets else 'the same'}",
            seen="the old one for both" if after.continues(running) else "a new one too soon",
        )
