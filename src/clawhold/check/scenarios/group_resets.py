"""The owner's `/new` in a group, the one command that counts there."""

from clawhold.check.forms import MENTIONS, Form, every_form, form, odd
from clawhold.check.scenarios import visits
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.turns import Turn
from clawhold.check.wording import quote
from clawhold.hub.world import Chat, Reaction


@scenario("G2", "G4", "G5", "N4", needs="S3", has_guests=True)
async def reset_a_group(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        stage.report.skip("G2", "G4", "G5", because=visits.NO_GROUPS)
        return
    bystanders = [stage.owner_chat, visits.add_group(stage, "Chess Club")]
    lasting = {
        chat: turn for chat in bystanders if (turn := await _own_session(stage, chat, group))
    }

    stage.habits.works["G2"] = await _reset(stage, group, form("/new"))
    for chat, turn in lasting.items():
        stage.judge(
            "N4",
            (await stage.ask(chat)).continues(turn),
            sent=f'"/new" in a group, then a question in {chat.title or "the owner chat"}',
            expected="that chat's session resumed",
            seen="a new session",
        )
    if not stage.habits.works["G2"]:
        stage.report.block("G4", "G5", by="G2")
        return
    stage.report.block("G5", by="G4")
    if stage.report.has_passed("G4"):
        await _refuse_the_confirmation(stage, group)
    await _configure(stage, group, reply_mode="mention")
    await _reset(stage, group, form("/new"), kind="mention-only group")
    await _configure(stage, group, muted=True)
    await _reset(stage, group, form("/new"), kind="muted group")


@scenario("G2", "R6", needs="S3 G2", has_guests=True)
async def reset_a_group_in_any_form(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        return
    me, other = stage.hub.agent.user, group.members[-1]
    for_both = form(other, " /new")
    others = [
        form(other, " ", me, " /new "),
        form(me, " ", other, " /new"),
        for_both.but("with this agent in context.mentions", {MENTIONS: [other.id, me.id]}),
        form("/new").quoting(other, "Shall I go on?"),
    ]
    tried = [*every_form(stage.hub, "/new"), *(("R2", each) for each in others)]
    tried += [("S4", form(each)) for each in await stage.working("/reset")]
    for rule, message in tried:
        # A form that it does not know in the owner chat either breaks another rule.
        if await stage.obeys(message, like="/new", rule=rule):
            if not await _reset(stage, group, message):
                return
            is_seen = message.text == odd("/new") and message.text in stage.last_turn(group).prompt
            sent, expected = f"{message} in a group", "no trace of the command in a prompt"
            stage.judge("R6", not is_seen, sent=sent, expected=expected, seen="the command in one")


async def _own_session(stage: Stage, chat: Chat, group: Chat) -> Turn | None:
    """The chat's last turn, if it has a lasting session that is not the group's."""
    first, in_the_group, second = (
        await stage.ask(chat),
        await stage.ask(group),
        await stage.ask(chat),
    )
    return second if second.continues(first) and not second.continues(in_the_group) else None


async def _reset(stage: Stage, group: Chat, message: Form, kind: str = "group") -> bool:
    """Return whether the group got a new session."""
    await stage.rest()
    watch, is_muted = stage.watch(), kind == "muted group"
    sent = f"{message} from the owner in a {kind}"
    before = stage.last_turn(group)
    tick = Reaction(group.id, stage.say(message, group)["payload"]["message_id"], "✅")
    if await stage.eventually(watch.messages) and watch.replies():
        wait = stage.glance if is_muted else stage.patience
        await stage.within(
            wait, lambda: tick in stage.hub.reactions or "G5" in stage.report.having("fail")
        )
    if is_muted:
        await _configure(stage, group)  # A muted group answers no question.
    after = await stage.ask(group)

    if not stage.judge(
        "G2",
        not (after.continues(before) or watch.unasked_turns()),
        sent=sent,
        expected="a new session for that group, and no turn",
        seen="a turn" if watch.unasked_turns() else "the old session",
    ):
        return False
    is_confirmed = stage.judge(
        "G4",
        any(group.title in reply for reply in watch.replies()) and not watch.replies(group),
        sent=sent,
        expected=f"a message to the owner that names {quote(group.title)}, and none to the group",
        seen=f"{quote(*watch.replies())} to the owner, {quote(*watch.replies(group))} to the group",
    )
    if is_confirmed:
        stage.judge(
            "G5",
            (tick in stage.hub.reactions) != is_muted,
            sent=sent,
            expected="no reaction" if is_muted else "✅ on the command",
            seen="✅" if is_muted else "no such reaction",
        )
    return True


async def _refuse_the_confirmation(stage: Stage, group: Chat) -> None:
    """A client that does not wait for the hub's ack ticks all the same."""
    refusals, watch = stage.hub.switches.send_errors, stage.watch()
    refusals.append({"code": "bad_request"})
    tick = Reaction(group.id, stage.hub.say("/new", chat=group), "✅")
    await stage.eventually(lambda: not refusals)
    refusals.clear()
    await stage.ask(group)
    stage.judge(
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


@scenario("G2", needs="S3 G2", has_guests=True)
async def keep_the_order(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        return
    running, watch = await stage.hold(group), stage.watch()
    stage.say("/new", group)
    await stage.within(stage.glance, watch.replies)
    early = [reply for reply in watch.replies() if group.title in reply]
    running.finish()
    await stage.within(stage.moment, watch.replies)
    is_resumed = (await stage.ask(group)).continues(running)
    stage.judge(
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


@scenario("G2", "R7", needs="S3 G2", has_guests=True)
async def replay_and_restart(stage: Stage) -> None:
    if not (group := await visits.group(stage)):
        return
    before, watch = await stage.ask(group), stage.watch()
    frame = stage.say("/new", group)
    await stage.eventually(watch.messages)
    await stage.lull()
    await stage.restart()
    stage.judge(
        "G2",
        not (await stage.ask(group)).continues(before),
        sent='the owner\'s "/new" in a group, a restart and a question there',
        expected="a new session",
        seen="the old session resumed",
    )
    watch = stage.watch()
    stage.replay(frame)
    await stage.ask(group)
    await stage.lull()
    repeated = [reply for reply in watch.replies() if group.title in reply]
    sent = 'the owner\'s "/new" in a group again, under the same message id'
    stage.judge("R7", not repeated, sent=sent, expected="nothing", seen=quote(*repeated))
