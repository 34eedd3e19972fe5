"""Commands in a group. Groups are optional, so nothing here can fail a client."""

from clawhold.check.scenarios.recognition import ODD_HELP
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.sessions import NO_SESSIONS
from clawhold.check.stage import GLANCE, Stage
from clawhold.check.wording import quote
from clawhold.hub.hub import Part
from clawhold.hub.world import Chat, Reaction

_EVERYONE = {"kind": "mention", "user_id": "all", "display": "all"}


@scenario("G1", has_guests=True)
async def send_other_commands(stage: Stage) -> None:
    if not (group := _group(stage, "G1")):
        return
    hub, me = stage.hub, stage.hub.agent.user
    has_status = (await stage.outcome_of("/status")).was_obeyed
    running, watch = await stage.hold(group), stage.watch()
    hub.say("/stop", chat=group)
    hub.say(me, f" {ODD_HELP}", chat=group)
    if has_status:
        hub.say("/status", chat=group)
    await stage.within(GLANCE, lambda: not running.is_alive)
    running.finish()
    after = await stage.ask(group)
    replies = watch.replies(group) + watch.replies()
    is_answered = stage.was_sent(running.answer)
    stage.report.judge(
        "G1",
        is_answered and not (replies or watch.unasked_turns() or ODD_HELP in after.prompt),
        sent='the owner\'s "/stop", "/help" and "/status" in a group, during a turn there',
        expected="no effect, no reply, and no trace in a prompt",
        seen=quote(*replies) if replies else "them in a prompt" if is_answered else "a stop",
    )

    outcome = await stage.send(me, " /new", chat=group, sender=group.members[2])
    stage.report.judge(
        "G1",
        outcome.reached_host and (outcome.turn.continues(after) or not after.continues(running)),
        sent='another member\'s "/new", which mentions the agent',
        expected="an ordinary turn in the group's session",
        seen="a new session" if outcome.reached_host else str(outcome),
    )


@scenario("G2", "G4", "G5", has_guests=True)
async def start_anew(stage: Stage) -> None:
    if not (group := _group(stage, "G2", "G4", "G5")):
        return
    first = await stage.ask(group)
    if not (await stage.ask(group)).continues(first):
        stage.report.skip("G2", because=NO_SESSIONS)

    await _reset(stage, group, "/new", shown='"/new" in a group')
    if not stage.report.has_passed("G4"):
        stage.report.skip("G5", because="There was no confirmation for the tick to follow.")
        return
    await _reset(stage, group, _EVERYONE, " /reset", shown='"@all /reset" in a group')
    await _reset(stage, group, stage.hub.agent.user, " /new", shown='"/new" with a mention')
    await _refuse_the_confirmation(stage, group)
    await _configure(stage, group, reply_mode="mention")
    await _reset(stage, group, "/new", shown='"/new" in a mention-only group')
    await _configure(stage, group, muted=True)
    await _reset(stage, group, "/new", shown='"/new" in a muted group', muted=True)


async def _reset(stage: Stage, group: Chat, *parts: Part, shown: str, muted: bool = False) -> None:
    report, watch = stage.report, stage.watch()
    before = next(
        turn for turn in reversed(stage.host.turns) if turn.question and turn.question.chat is group
    )
    tick = Reaction(group.id, stage.hub.say(*parts, chat=group), "✅")
    if await stage.within(stage.moment, watch.replies):
        await stage.within(GLANCE if muted else stage.moment, lambda: tick in stage.hub.reactions)
    if muted:
        await _configure(stage, group)  # A muted group answers no question.
    after = await stage.ask(group)

    report.judge(
        "G2",
        not (after.continues(before) or watch.unasked_turns()),
        sent=f"the owner's {shown}",
        expected="a new session for that group, and no turn",
        seen="the old session" if after.continues(before) else "a turn",
    )
    is_confirmed = report.judge(
        "G4",
        any(group.title in reply for reply in watch.replies()) and not watch.replies(group),
        sent=f"the owner's {shown}",
        expected=f"a message to the owner that names {quote(group.title)}, and none to the group",
        seen=f"{quote(*watch.replies())} to the owner, {quote(*watch.replies(group))} to the group",
    )
    if is_confirmed:
        report.judge(
            "G5",
            (tick in stage.hub.reactions) != muted,
            sent=f"the owner's {shown}",
            expected="no reaction" if muted else "✅ on the command",
            seen="✅" if muted else "no such reaction",
        )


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


@scenario("G3", has_guests=True)
async def start_another_agent_anew(stage: Stage) -> None:
    if not (group := _group(stage, "G3")):
        return
    first, before, watch = await stage.ask(group), await stage.ask(group), stage.watch()
    stage.hub.say(group.members[-1], " /nEw", chat=group)
    after = await stage.ask(group)
    replies = watch.replies() + watch.replies(group)
    is_kept = after.continues(before) or not before.continues(first)
    stage.report.judge(
        "G3",
        is_kept and not (replies or watch.unasked_turns() or "/nEw" in after.prompt),
        sent='the owner\'s "/new" in a group, which mentions only another agent',
        expected="no reset, no reply, and no trace in a prompt",
        seen=quote(*replies) if replies else "it in a prompt" if is_kept else "a new session",
    )


def _group(stage: Stage, *rules: str) -> Chat | None:
    if "group" not in stage.guests:
        stage.report.skip(*rules, because="The client gave no prompt answer in a group.")
    return stage.guests.get("group")
