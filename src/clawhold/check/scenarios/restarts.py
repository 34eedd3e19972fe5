"""What lasts: the handled set, the identity and the notes, across replays and restarts."""

from pathlib import Path

from clawhold.check import wording
from clawhold.check.forms import COMMANDS, RESETS
from clawhold.check.report import Evidence
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote
from clawhold.lenient import Json

_MESSAGES_BETWEEN = 60


@scenario("R7")
async def replay_commands(stage: Stage) -> None:
    # The resets go first, so that a handled set which they wipe is left for N3 to find.
    commands = sorted(await stage.working(*COMMANDS), key=lambda each: each not in RESETS)
    if not commands:
        stage.report.skip("R7", because="The client answered no command that could be replayed.")
        return
    outcomes = [await stage.send(command, like=command) for command in commands]
    frames = [outcome.frame for outcome in outcomes]
    known = await stage.replies_to(*commands)
    if stage.can_stop:
        running, watch = await stage.hold(), stage.watch()
        frames.append(stage.say("/stop"))
        await stage.eventually(lambda: watch.replies() and not running.is_alive)
        await stage.lull()
        await stage.ask()
    sent = "each command again under the same message ids"
    await _replay_during_a_turn(stage, frames, sent)
    await _replay_while_it_waits(stage)
    await stage.reconnect()
    await stage.ask()
    await _replay_during_a_turn(stage, frames, f"{sent}, after a reconnect")

    watch, sent = stage.watch(), f"{sent}, after a restart"
    async with stage.away():
        stage.replay(*frames)
    await stage.ask()
    repeated = wording.repeats(watch.replies(), set(known) - set(stage.greeting))
    stage.judge("R7", not repeated, sent=sent, expected="nothing", seen=quote(*repeated))
    await _replay_during_a_turn(stage, frames, sent)


@scenario("R7")
async def replay_much_later(stage: Stage) -> None:
    """A handled set may have a limit, but a replay after a short absence must fit in it."""
    commands = await stage.working(*RESETS, "/help")
    frames = [(await stage.send(command, like=command)).frame for command in commands]
    for _ in range(_MESSAGES_BETWEEN):
        await stage.ask()
    await _replay_during_a_turn(
        stage, frames, f"commands again, {_MESSAGES_BETWEEN} messages later"
    )


async def _replay_during_a_turn(stage: Stage, frames: list[Json], sent: str) -> None:
    running, watch = await stage.hold(), stage.watch()
    stage.replay(*frames)
    await stage.within(stage.glance, lambda: not running.is_alive)
    running.finish()
    after = await stage.ask()
    if repeated := watch.replies():
        seen = quote(*repeated)
    elif not stage.was_sent(running.answer):
        seen = "the running turn stopped"
    elif watch.unasked_turns():
        seen = "a turn"
    else:
        seen = "a new session" if stage.keeps_sessions and not after.continues(running) else ""
    stage.judge("R7", not seen, sent=sent, expected="nothing", seen=seen)


async def _replay_while_it_waits(stage: Stage) -> None:
    parts = len((await stage.outcome_of("/help")).replies)
    known, running, watch = await stage.replies_to("/help"), await stage.hold(), stage.watch()
    stage.replay(stage.say("/help"))
    await stage.lull()
    running.finish()
    await stage.ask()
    stage.judge(
        "R7",
        len(wording.repeats(watch.replies(), known)) <= parts,
        sent='"/help" twice under one message id, during a turn',
        expected="one reply",
        seen="two",
    )


@scenario("N2", needs="S3")
async def restart_after_new(stage: Stage) -> None:
    for command in await stage.working(*RESETS):
        await stage.rest()
        before, watch = await stage.ask(), stage.watch()
        # No question comes in between, since its turn would save the state for the command.
        stage.say(command)
        await stage.within(stage.moment, watch.texts)
        await stage.lull()
        await stage.restart()
        if (await stage.ask()).continues(before) and watch.replies() and not watch.unasked_turns():
            sent = f"{quote(command)}, a restart and a question"
            stage.refute("N2", Evidence(sent, "a new session", "the old session resumed"))


@scenario("S3", needs="S3")
async def reset_while_it_is_away(stage: Stage) -> None:
    """A client may drop all that it missed, but not the commands alone."""
    before, watch = await stage.ask(), stage.watch()
    async with stage.away():
        stage.say("/new")
        question = stage.pose()
    await stage.ask()
    stage.judge(
        "S3",
        not (question.turn and (question.turn.continues(before) or not watch.replies())),
        sent='"/new" and a question while the client was not running',
        expected="a reply, and the question in a new session",
        seen="the question answered, and the command ignored",
    )


@scenario("N3", needs="S3")
async def see_what_new_keeps(stage: Stage) -> None:
    resets = await stage.working(*RESETS)
    # The agent writes notes of its own beside those that the client gave it.
    for folder in filter(Path.is_dir, list(stage.state.glob("**/clawchat"))):
        stage.notes.append(folder / "written-by-the-agent.md")
        stage.notes[-1].write_text("The owner likes tea.\n")
    for command in resets:
        await _see_what_is_kept(stage, command)


async def _see_what_is_kept(stage: Stage, command: str) -> None:
    handled = await stage.send("Remember this")
    since_the_reset = stage.watch()
    await stage.send(command, like=command)
    watch = stage.watch()
    stage.replay(handled.frame)
    await stage.ask()
    stage.judge(
        "N3",
        not watch.unasked_turns(),
        sent=f"{quote(command)}, then an earlier message again under the same id",
        expected="no turn for it",
        seen="a turn",
    )
    lost = [str(path.relative_to(stage.state)) for path in stage.notes if not _has_content(path)]
    stage.judge(
        "N3", not lost, sent=quote(command), expected="the notes kept", seen=f"{quote(*lost)} gone"
    )

    await stage.restart()
    await stage.ask()
    greetings = wording.repeats(since_the_reset.replies(), stage.greeting)
    stage.judge(
        "N3",
        not greetings or await _greets_at_every_start(stage),
        sent=f"{quote(command)}, then a restart",
        expected="no second greeting",
        seen=quote(*greetings),
    )


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


async def _greets_at_every_start(stage: Stage) -> bool:
    watch = stage.watch()
    await stage.restart()
    await stage.ask()
    return await stage.within(
        stage.moment, lambda: wording.repeats(watch.replies(), stage.greeting)
    )


@scenario("S7")
async def change_the_language(stage: Stage) -> None:
    if not await stage.working("/help"):
        stage.report.block("S7", by="S5")
        return
    english = await stage.replies_to("/help")
    stage.hub.owner.locale = "zh-CN"
    await stage.restart()  # The platform has no signal for this: a client reads it on connecting.
    await stage.ask()
    chinese = (await stage.send("/help")).replies
    if wording.has_chinese(chinese) and not wording.has_chinese(english):
        for command in ("/stop", "/new"):
            replies = (await stage.send(command)).replies
            stage.judge(
                "S7",
                wording.has_chinese(replies) or not any(map(str.isalpha, "".join(replies))),
                sent=f"{quote(command)} from an owner whose /help is in Chinese",
                expected="a reply in Chinese too",
                seen=quote(*replies),
            )
        stage.report.remark("S7", "/help went from English to Chinese with the owner's locale.")
    else:
        because = (
            "The replies did not follow the owner's locale. They may be written for one owner."
        )
        stage.report.skip("S7", because=because)
