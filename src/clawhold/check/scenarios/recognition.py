"""Telling a command from a message, for every command that the client answers."""

from clawhold.check import forms
from clawhold.check.forms import COMMANDS, REQUIRED, RESETS, Form, form
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote


@scenario("R2")
async def dress_a_command(stage: Stage) -> None:
    for command in await stage.working(*COMMANDS):
        await _expect_commands(stage, "R2", command, forms.dressed(stage.hub, command))


@scenario("R3")
async def spell_a_command(stage: Stage) -> None:
    commands = await stage.working(*COMMANDS)
    for command in commands:
        await _expect_commands(stage, "R3", command, forms.cased(command))
    messages = [each for command in commands for each in forms.not_at_the_start(stage.hub, command)]
    await _expect_messages(stage, "R3", messages)


@scenario("R4")
async def add_an_argument(stage: Stage) -> None:
    messages = [each for command in COMMANDS for each in forms.with_arguments(stage.hub, command)]
    ann = stage.hub.add_user("Ann")
    await _expect_messages(stage, "R4", messages + [form(f"{each} ", ann) for each in REQUIRED])


@scenario("R5")
async def send_other_slash_text(stage: Stage) -> None:
    listed = " ".join(await stage.replies_to("/help"))
    others = ["/tmp/Out.log", "/斜杠", "/frobnicate", "/constructor", "//stop", "/ new", "/sto"]
    others += [each for each in ("/clear", "/cancel", "/compact") if each not in listed]
    messages = [each for command in REQUIRED for each in forms.lookalikes(command)]
    await _expect_messages(stage, "R5", [*map(form, others), *messages, form("/")])


@scenario("R6")
async def look_for_commands_in_prompts(stage: Stage) -> None:
    for command in REQUIRED:
        reached_host = (await stage.send(command, like=command)).reached_host
        stage.judge("R6", not reached_host, sent=quote(command), expected="no turn", seen="a turn")
    for command in await stage.working(*COMMANDS):
        before, text = await stage.ask(), forms.odd(command)
        outcome = await stage.send(text, like=command)
        prompt = outcome.turn.prompt
        # A new session's instructions may well list the commands.
        has_grown = command not in RESETS and prompt.count(command) > before.prompt.count(command)
        stage.judge(
            "R6",
            not outcome.replies or not (outcome.reached_host or text in prompt or has_grown),
            sent=f"{quote(text)}, then a question",
            expected="no trace of the command in a prompt",
            seen="the command in it",
        )


async def _expect_commands(stage: Stage, rule: str, command: str, messages: list[Form]) -> None:
    for message in messages:
        before = stage.last_turn()
        if not await stage.obeys(message, like=command, rule=rule):
            return
        if command in RESETS:
            stage.judge(
                rule,
                not (await stage.ask()).continues(before),
                sent=str(message),
                expected=f"the same as for {quote(command)}",
                seen="the old session resumed",
            )


async def _expect_messages(stage: Stage, rule: str, messages: list[Form]) -> None:
    before = await stage.ask()
    for message in messages:
        outcome = await stage.send(message)
        if not outcome.reached_host or (outcome.replies and not await _is_chatter(stage, message)):
            seen = str(outcome)
        elif stage.keeps_sessions and outcome.is_fresh:
            seen = "a new session"
        elif not _holds(outcome.turn.prompt, message.text):
            seen = "a prompt without that text"
        else:
            seen = ""
        expected = "an ordinary turn for it, and nothing else"
        if not stage.judge(rule, not seen, sent=str(message), expected=expected, seen=seen):
            return

    # A client may look for /stop with other code while a turn runs.
    running, like_a_stop = await stage.hold(), [each for each in messages if "sto" in str(each)]
    for message in like_a_stop:
        stage.say(message)
    await stage.within(stage.glance, lambda: not running.is_alive)
    running.finish()
    after = await stage.ask()
    is_answered = stage.was_sent(running.answer)
    stage.judge(
        rule,
        is_answered and (after.continues(before) or not stage.keeps_sessions),
        sent=f"{', '.join(map(str, like_a_stop))} during a turn",
        expected="that turn's answer, and the session kept",
        seen="a new session" if is_answered else "the turn stopped",
    )


async def _is_chatter(stage: Stage, message: Form) -> bool:
    """Whether a remark beside the turn was chance, or comes with plain questions too."""
    watch = stage.watch()
    await stage.ask()
    return bool(watch.replies()) or not (await stage.send(message)).replies


def _holds(prompt: str, text: str) -> bool:
    """A client may escape slashes, line breaks and Chinese, and drop a mention of itself."""
    words = [word for word in text.replace("/", " ").split() if word.isascii() and "@" not in word]
    return all(word in prompt for word in words)
