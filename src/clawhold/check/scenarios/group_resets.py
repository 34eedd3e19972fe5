"""The owner's `/new` in a group, the one command that counts there."""

from clawhold.check.host import Turn
from clawhold.check.scenarios import visits
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.spellings import shown
from clawhold.check.stage import Stage
from clawhold.check.wording import quote
from clawhold.hub.hub import Part
from clawhold.hub.world import Chat, Reaction


@scenario("G2", "G4", "G5", has_guests=True)
async def reset_a_group(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        stage.report.skip("G2", "G4", "G5", because=visits.NO_GROUPS)
        return
    me, other = stage.hub.agent.user, group.members[-1]
    bystanders = [stage.owner_chat, visits.add_group(stage, "Chess Club")]
    lasting = {
        chat: turn for chat in bystanders if (turn := await _own_session(stage, chat, group))
    }

    await _reset(stage, group, "/new")
    for chat, turn in lasting.items():
        stage.report.judge(
            "N4",
            (await stage.ask(chat)).continues(turn),
            sent=f'"/new" in a group, then a question in {chat.title or "the owner chat"}',
            expected="that chat's session resumed",
            seen="a new session",
        )
    if not stage.report.has_passed("G4"):
        stage.report.skip("G5", because="There was no confirmation for the tick to follow.")
        return
    await _reset(stage, group, me, " /new")
    await _reset(stage, group, "/reset")
    await _reset(stage, group, other, " ", me, " /NEW ")
    await _refuse_the_confirmation(stage, group)
    await _configure(stage, group, reply_mode="mention")
    await _reset(stage, group, "/new", kind="mention-only group")
    await _configure(stage, group, muted=True)
    await _reset(stage, group, "/new", kind="muted group")


async def _own_session(stage: Stage, chat: Chat, group: Chat) -> Turn | None:
    """The chat's last turn, if it has a lasting session that is not the group's."""
    first, in_the_group, second = (
        await stage.ask(chat),
        await stage.ask(group),
        await stage.ask(chat),
    )
    return second if second.continues(first) and not second.continues(in_the_group) else None


async def _reset(stage: Stage, group: Chat, *parts: Part, kind: str = "group") -> None:
    report, watch, is_muted = stage.report, stage.watch(), kind == "muted group"
    sent = f"the owner's {shown(parts)} in a {kind}"
    before = _last_turn(stage, group)
    tick = Reaction(group.id, stage.hub.say(*parts, chat=group), "✅")
    if await stage.eventually(watch.messages) and watch.replies():
        wait = stage.glance if is_muted else stage.patience
        await stage.within(
            wait, lambda: tick in stage.hub.reactions or "G5" in report.having("fail")
        )
    if is_muted:
        await _configure(stage, group)  # A muted group answers no question.
    after = await stage.ask(group)

    report.judge(
        "G2",
        not (after.continues(before) or watch.unasked_turns()),
        sent=sent,
        expected="a new session for that group, and no turn",
        seen="the old session" if after.continues(before) else "a turn",
    )
    is_confirmed = report.judge(
        "G4",
        any(group.title in reply for reply in watch.replies()) and not watch.replies(group),
        sent=sent,
        expected=f"a message to the owner that names {quote(group.title)}, and none to the group",
        seen=f"{quote(*watch.replies())} to the owner, {quote(*watch.replies(group))} to the group",
    )
    if is_confirmed:
        report.judge(
            "G5",
            (tick in stage.hub.reactions) != is_muted,
            sent=sent,
            expected="no reaction" if is_muted else "✅ on the command",
            seen="✅" if is_muted else "no such reaction",
        )


def _last_turn(stage: Stage, chat: Chat) -> Turn:
    turns = reversed(stage.host.turns)
    return next(turn for turn in turns if turn.question and turn.question.chat is chat)


async def _refuse_the_confirmation(stage: Stage, group: Chat) -> None:
    """A client that does not wait for the hub's ack ticks all the same."""
    refusals, watch = stage.hub.switches.send_errors, stage.watch()
    refusals.append({"code": "bad_request"})
    tick = Reaction(group.id, stage.hub.say("/new", chat=group), "✅")
    await stage.eventually(lambda: not refusals)
    refusals.clear()
    await stage.ask(group)
    stage.report.judge(
        "G5",
        tick not in stage.hub.reactions or watch.replies(),
        sent='the owner\'s "/new" in a group, and an error for its confirmation',
        expected="no reaction",
        seen="✅",
    )


async def _configure(
    stage: Stage, group: Chat, *, muted: bool = False, reply_mode: str = "all"
) -> None:
    hub, seen = stage.hub, len(stage.hub.requests)
    hub.configure(group, muted=muted, reply_mode=reply_mode, batch_delay=1)
    await stage.within(
        stage.moment, lambda: any("group-settings" in path for path, _ in hub.requests[seen:])
    )
    await stage.ask()  # By its answer the client has read the settings that it fetched.


@scenario("G2", needs="G4", has_guests=True)
async def keep_the_order(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        return
    running, watch = await stage.hold(group), stage.watch()
    stage.hub.say("/new", chat=group)
    await stage.within(stage.glance, watch.replies)
    early = [reply for reply in watch.replies() if group.title in reply]
    running.finish()
    await stage.within(stage.moment, watch.replies)
    is_resumed = (await stage.ask(group)).continues(running)
    stage.report.judge(
        "G2",
        stage.was_sent(running.answer) and not (early or is_resumed),
        sent='the owner\'s "/new" in a group, during a turn there',
        expected="that turn's answer, and then a new session",
        seen=f"{quote(*early)} first"
        if early
        else "the old session"
        if is_resumed
        else "no answer",
    )


@scenario("G2", needs="G4", has_guests=True)
async def replay_and_restart(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        return
    before, watch = await stage.ask(group), stage.watch()
    stage.hub.deliver(frame := stage.hub.message(["/new"], chat=group))
    await stage.eventually(watch.replies)
    await stage.lull()
    await stage.restart()
    stage.report.judge(
        "G2",
        not (await stage.ask(group)).continues(before),
        sent='the owner\'s "/new" in a group, a restart and a question there',
        expected="a new session",
        seen="the old session resumed",
    )
    watch = stage.watch()
    stage.hub.deliver(frame)
    await stage.ask(group)
    await stage.lull()
    repeated = [reply for reply in watch.replies() if group.title in reply]
    sent = 'the owner\'s "/new" in a group again, under the same message id'
    stage.report.judge("R7", not repeated, sent=sent, expected="nothing", seen=quote(*repeated))
