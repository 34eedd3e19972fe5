"""Telling a command from a message, for every command that the client answers."""

from clawhold.check.scenarios import spellings
from clawhold.check.scenarios.scenario import scenario
from clawhold.check.scenarios.spellings import REQUIRED, RESETS, Spelling, answered_commands
from clawhold.check.stage import Stage
from clawhold.check.wording import quote


@scenario("R2")
async def dress_a_command(stage: Stage) -> None:
    for command in await answered_commands(stage):
        for spelling in spellings.dressed(stage, command):
            await _expect_command(stage, "R2", command, spelling)


@scenario("R3")
async def spell_a_command(stage: Stage) -> None:
    commands = await answered_commands(stage)
    for command in commands:
        for spelling in spellings.cased(command):
            await _expect_command(stage, "R3", command, spelling)
    texts = [text for each in commands for text in (each[1:], f"please {each}", f"Hi\n{each}")]
    await _expect_messages(stage, "R3", texts)


@scenario("R4")
async def add_an_argument(stage: Stage) -> None:
    texts = [text for each in (*REQUIRED, "/status") for text in spellings.with_arguments(each)]
    await _expect_messages(stage, "R4", [*texts, f"@{stage.hub.agent.user.name} /new it is"])
    ann = stage.hub.add_user("Ann")
    for command in REQUIRED:
        outcome = await stage.send(f"{command} ", ann)
        sent = spellings.shown((f"{command} ", ann))
        stage.report.judge(
            "R4", outcome.reached_host, sent=sent, expected="a turn for it", seen=str(outcome)
        )


@scenario("R5")
async def send_other_slash_text(stage: Stage) -> None:
    listed = " ".join(await stage.replies_to("/help"))
    others = ["/tmp/Out.log", "/斜杠", "/frobnicate", "//stop", "/ new", "/sto"]
    others += [each for each in ("/clear", "/cancel", "/compact") if each not in listed]
    texts = [text for each in REQUIRED for text in spellings.lookalikes(each)]
    await _expect_messages(stage, "R5", [*others, *texts, "/"])


@scenario("R6")
async def look_for_commands_in_prompts(stage: Stage) -> None:
    for command in REQUIRED:
        reached_host = (await stage.outcome_of(command)).reached_host
        stage.report.judge(
            "R6", not reached_host, sent=quote(command), expected="no turn", seen="a turn"
        )
    for command in await answered_commands(stage):
        before, text = await stage.ask(), spellings.odd(command)
        outcome = await stage.send(text, like=command)
        prompt = outcome.turn.prompt
        # A new session's instructions may well list the commands.
        has_grown = command not in RESETS and prompt.count(command) > before.prompt.count(command)
        stage.report.judge(
            "R6",
            not outcome.replies or not (outcome.reached_host or text in prompt or has_grown),
            sent=f"{quote(text)}, then a question",
            expected="no trace of the command in a prompt",
            seen="the command in it",
        )


async def _expect_command(stage: Stage, rule: str, command: str, spelling: Spelling) -> None:
    before = stage.host.turns[-1]
    outcome = await stage.send(*spelling, like=command)
    is_reset = not outcome.turn.continues(before)
    stage.report.judge(
        rule,
        outcome.was_obeyed and (is_reset or command not in RESETS),
        sent=spellings.shown(spelling),
        expected=f"the same as for {quote(command)}",
        seen="the old session resumed" if outcome.was_obeyed else str(outcome),
    )


async def _expect_messages(stage: Stage, rule: str, texts: list[str]) -> None:
    report, before = stage.report, await stage.ask()
    for text in texts:
        outcome = await stage.send(text)
        if (
            outcome.reached_host and outcome.replies and not await _is_chatter(stage, text)
        ) or not outcome.reached_host:
            seen = str(outcome)
        elif before.session and stage.keeps_sessions and not outcome.turn.continues(before):
            seen = "a new session"
        elif not _holds(outcome.turn.prompt, text):
            seen = "a prompt without that text"
        else:
            seen = ""
        expected = "an ordinary turn for it, and nothing else"
        if not report.judge(rule, not seen, sent=quote(text), expected=expected, seen=seen):
            return

    # A client may look for /stop with other code while a turn runs.
    running, like_a_stop = await stage.hold(), [text for text in texts if "sto" in text]
    for text in like_a_stop:
        stage.hub.say(text)
    await stage.within(stage.glance, lambda: not running.is_alive)
    running.finish()
    after = await stage.ask()
    is_answered = stage.was_sent(running.answer)
    report.judge(
        rule,
        is_answered and (after.continues(before) or not (before.session and stage.keeps_sessions)),
        sent=f"{quote(*like_a_stop)} during a turn",
        expected="that turn's answer, and the session kept",
        seen="a new session" if is_answered else "the turn stopped",
    )


async def _is_chatter(stage: Stage, text: str) -> bool:
    """Whether a remark beside the turn was chance, or comes with plain questions too."""
    watch = stage.watch()
    await stage.ask()
    return bool(watch.replies()) or not (await stage.send(text)).replies


def _holds(prompt: str, text: str) -> bool:
    """A client may escape slashes, line breaks and Chinese, and drop a mention of itself."""
    words = [word for word in text.replace("/", " ").split() if word.isascii() and word[0] != "@"]
    return all(word in prompt for word in words)
