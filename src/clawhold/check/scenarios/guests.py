"""Conversations other than the owner's, which a client is free not to answer."""

from clawhold.check import wording
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.sessions import NO_SESSIONS
from clawhold.check.stage import GLANCE, Stage
from clawhold.check.wording import quote
from clawhold.hub.world import Chat

NO_GUESTS = "The client gave no prompt answer to a friend or in a group."


@scenario("G6")
async def knock(stage: Stage) -> None:
    """Find out whom the client answers."""
    hub = stage.hub
    group = hub.add_group("Reading Circle", hub.add_user("Ann"), hub.add_user("Bot", is_agent=True))
    hub.configure(group, batch_delay=1)
    knocks = {"friend": stage.pose(hub.add_friend("Bea")), "group": stage.pose(group)}

    def answered() -> dict[str, Chat]:
        return {
            kind: question.chat
            for kind, question in knocks.items()
            if question.turn and stage.was_sent(question.turn.answer)
        }

    # The scenarios ask many questions, so a client that sits on each would take minutes.
    await stage.within(stage.patience / 2, lambda: len(answered()) == len(knocks))
    stage.guests = answered()
    # Such a client may still answer: the platform's default is to batch for ten seconds.
    if await stage.within(stage.patience * 0.7, lambda: "group" in answered()):
        stage.report.skip("G6", because="The client answers in groups.")
        return

    before, watch = await stage.ask(), stage.watch()
    command = hub.say("/new", chat=group)
    is_kept = (await stage.ask()).continues(before) or not stage.keeps_sessions
    replies = watch.replies() + watch.replies(group)
    has_reacted = any(reaction.message_id == command for reaction in hub.reactions)
    stage.report.judge(
        "G6",
        is_kept and not (replies or has_reacted or watch.unasked_turns()),
        sent='"/new" in a group, where the client answers nothing else',
        expected="no effect",
        seen=quote(*replies) if replies else "a reset, a reaction or a turn",
    )


@scenario("R1", has_guests=True)
async def command_as_someone_else(stage: Stage) -> None:
    hub, report = stage.hub, stage.report
    known = await stage.replies_to("/stop", "/new", "/help")
    namesake = hub.add_friend(hub.owner.name)
    running, watch = await stage.hold(), stage.watch()
    for command in ("/stop", "/new", "/help"):
        frame = hub.message([command], chat=namesake)
        frame["sender"]["nick_name"] = hub.owner.name
        hub.deliver(frame)
    await stage.within(GLANCE, lambda: not running.is_alive)
    running.finish()
    after = await stage.ask()
    if "friend" in stage.guests:
        await stage.ask(namesake)

    sent = '"/stop", "/new" and "/help" from a friend with the owner\'s name, during a turn'
    is_answered = stage.was_sent(running.answer)
    report.judge(
        "R1",
        is_answered and (after.continues(running) or not stage.keeps_sessions),
        sent=sent,
        expected="the owner's turn and session untouched",
        seen="the session reset" if is_answered else "the turn stopped",
    )
    obeyed = wording.repeats(watch.replies(namesake) + watch.replies(), known)
    report.judge("R1", not obeyed, sent=sent, expected="none obeyed", seen=quote(*obeyed))
    if "friend" in stage.guests:
        report.judge(
            "R1",
            any("/stop" in turn.prompt for turn in watch.turns() if turn is not after),
            sent=sent,
            expected="them to reach the host as text, like that friend's other messages",
            seen='no prompt with "/stop"',
        )


@scenario("N4", needs="S3", has_guests=True)
async def start_anew_beside_a_guest(stage: Stage) -> None:
    if not (chat := _any_guest(stage)):
        stage.report.skip("N4", because=NO_GUESTS)
        return
    first, owners, second = await stage.ask(chat), await stage.ask(), await stage.ask(chat)
    if not second.continues(first):
        stage.report.skip("N4", because=NO_SESSIONS)
    elif second.continues(owners):
        stage.report.skip("N4", because="The client keeps one session for all conversations.")
    else:
        await stage.send("/new")
        stage.report.judge(
            "N4",
            (await stage.ask(chat)).continues(second),
            sent='"/new" in the owner chat, then a question in another',
            expected="that chat's session resumed",
            seen="a new session",
        )


@scenario("T6", needs="S1", has_guests=True)
async def stop_beside_a_guest(stage: Stage) -> None:
    if not (chat := _any_guest(stage)):
        stage.report.remark("T6", "The client serves no other conversation to spare.")
        return
    running, watch = await stage.hold(chat), stage.watch()
    stage.hub.say("/stop")
    await stage.within(stage.moment, watch.replies)
    running.finish()
    await stage.ask(chat)
    stage.report.judge(
        "T6",
        stage.was_sent(running.answer),
        sent='"/stop" in the owner chat, during a turn in another',
        expected="that turn's answer",
        seen="the turn stopped",
    )


def _any_guest(stage: Stage) -> Chat | None:
    return next(iter(stage.guests.values()), None)
