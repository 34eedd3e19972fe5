"""What must have no effect in a group. Groups are optional, until the client answers in one."""

from clawhold.check import wording
from clawhold.check.forms import EVERYONE, MENTIONS, RESETS, Form, form, odd
from clawhold.check.report import Evidence
from clawhold.check.scenarios import visits
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote
from clawhold.hub.world import Chat, User


@scenario("G6")
async def reset_where_it_is_silent(stage: Stage) -> None:
    if await visits.group(stage):
        stage.report.skip("G6", because="The client answers in groups.")
        return
    hub, group = stage.hub, visits.add_group(stage, "Quiet Corner")
    running, watch = await stage.hold(), stage.watch()
    sent = [hub.say(command, chat=group) for command in (*RESETS, "/stop", "/help")]
    sent.append(hub.say(hub.agent.user, " /new", chat=group))
    await stage.lull()
    running.finish()
    is_kept = (await stage.ask()).continues(running) or not stage.keeps_sessions
    replies = watch.replies() + watch.replies(group)
    has_reacted = any(reaction.message_id in sent for reaction in hub.reactions)
    stage.judge(
        "G6",
        is_kept and stage.was_sent(running.answer) and not (replies or has_reacted),
        sent="commands in a group, where the client answers nothing else",
        expected="no effect",
        seen=quote(*replies) if replies else "a reset, a stop or a reaction",
    )


@scenario("G1", has_guests=True)
async def send_other_commands(stage: Stage) -> None:
    if not (group := await _group(stage, "G1")):
        return
    hub, me = stage.hub, stage.hub.agent.user
    for chat, where in ((group, "there"), (stage.owner_chat, "in the owner chat")):
        running, watch = await stage.hold(chat), stage.watch()
        for command in ("/stop", "/help", "/status"):
            stage.say(command, group)
            stage.say(form(me, f" {command}"), group)
        stage.say(form(EVERYONE, " /STOP").quoting(me, "Shall I go on?"), group)
        stage.say(form(me, " /stop"), group, group.members[2])
        await stage.within(stage.glance, lambda: not running.is_alive)  # noqa: B023
        was_stopped = not running.is_alive
        running.finish()
        sent = f'"/stop", "/help" and "/status" in a group, during a turn {where}'
        try:
            await stage.ask(group)
            await stage.ask()
            was_stopped = not stage.was_sent(running.answer)
        finally:  # A client that obeyed may well stall.
            if (replies := watch.replies(group) + watch.replies()) or was_stopped:
                seen = quote(*replies) if replies else "the turn stopped"
                stage.refute("G1", Evidence(sent, "no effect and no reply", seen))
    resets = [form("/new"), form(me, " /reset"), form(EVERYONE, " /new").quoting(hub.owner, "/new")]
    for sender in group.members[2:]:
        await _expect_no_reset(stage, "G1", group, resets, sender)


@scenario("G3", "R4", needs="S3", has_guests=True)
async def send_what_resets_nothing(stage: Stage) -> None:
    if not (group := await _group(stage, "G3")):
        return
    me, (person, other) = stage.hub.agent.user, group.members[2:]
    watch, texts = stage.watch(), list(map(odd, RESETS))
    for_another = form(other, f" {texts[0]}")
    dropped = [
        *(form(other, f" {text}") for text in texts),
        for_another.quoting(me, "Shall I go on?"),
        for_another.but("with no context.mentions", {MENTIONS: None}),
        form(texts[0]).but("with another agent in context.mentions", {MENTIONS: [other.id]}),
        form({"kind": "mention", "user_id": other.id, "display": me.name}, f" {texts[0]}"),
    ]
    for message in dropped:
        await _expect_no_reset(stage, "G3", group, [message])
        stage.judge(
            "G3",
            not any(text in turn.prompt for turn in watch.turns() for text in texts),
            sent=f"{message} from the owner in a group, where it is for another agent",
            expected="it dropped",
            seen="it in a prompt",
        )
    await _expect_no_reset(stage, "G3", group, [form("/new ", other), form(person, " /new")])
    sentences = [form(me, " /new please"), form("/reset the password"), form(me, " /newer")]
    await _expect_no_reset(stage, "R4", group, sentences)


async def _expect_no_reset(
    stage: Stage, rule: str, group: Chat, messages: list[Form], sender: User | None = None
) -> None:
    known = await stage.replies_to("/new")
    owners, first = await stage.ask(), stage.last_turn(group)
    before, watch = await stage.ask(group), stage.watch()
    ids = [stage.say(message, group, sender)["payload"]["message_id"] for message in messages]
    after = await stage.ask(group)
    is_kept = after.continues(before) or not before.continues(first)
    is_kept &= (await stage.ask()).continues(owners) or not stage.keeps_sessions
    replies = [reply for reply in watch.replies() if group.title in reply]
    replies += wording.repeats(watch.replies() + watch.replies(group), known)
    is_ticked = any(each.message_id in ids and each.emoji == "✅" for each in stage.hub.reactions)
    # A client may well tick each message that it has answered.
    is_ticked &= not watch.unasked_turns()
    stage.judge(
        rule,
        is_kept and not (replies or is_ticked),
        sent=f"{', '.join(map(str, messages))} in a group, from "
        + ("another member" if sender else "the owner"),
        expected="no reset and no confirmation",
        seen=quote(*replies) if replies else "✅" if is_kept else "a new session",
    )


async def _group(stage: Stage, rule: str) -> Chat | None:
    if not (group := await visits.group(stage)):
        stage.report.skip(rule, because=visits.NO_GROUPS)
    return group
