"""Telling a command from a message. `/help` stands for the set, as it changes nothing."""

from clawhold.check.scenarios.scenario import scenario
from clawhold.check.stage import Stage
from clawhold.check.wording import quote
from clawhold.hub.hub import Part

ODD_HELP = "/hElP"
"""No client's own instructions spell it so. In a prompt it can only be the owner's message."""


@scenario("R2", needs="S5")
async def dress_a_command(stage: Stage) -> None:
    me = stage.hub.agent.user
    long_name = {"kind": "mention", "user_id": me.id, "display": f"{me.name} the Second"}
    await _expect_command(stage, "R2", " \u3000/help\u00a0\n")
    await _expect_command(stage, "R2", f"@{me.name} /help")
    await _expect_command(stage, "R2", me, " /help", shown='a mention, then " /help"')
    await _expect_command(stage, "R2", me, f" @{me.name}\u3000/help", shown="two mentions, /help")
    await _expect_command(
        stage, "R2", long_name, " /help", shown='a mention whose name has spaces, then " /help"'
    )


@scenario("R3", needs="S5")
async def spell_a_command(stage: Stage) -> None:
    await _expect_command(stage, "R3", ODD_HELP)
    await _expect_message(stage, "R3", "help")
    await _expect_message(stage, "R3", "please /help")


@scenario("R4")
async def add_an_argument(stage: Stage) -> None:
    before = await stage.ask()
    for text in ("/new please check the logs", "/new\nand a second line", "/help me", "/stop it"):
        await _expect_message(stage, "R4", text)
    stage.report.judge(
        "R4",
        not stage.keeps_sessions or (await stage.ask()).continues(before),
        sent='"/new" with text after it',
        expected="the session kept",
        seen="a new session",
    )


@scenario("R5")
async def send_other_slash_text(stage: Stage) -> None:
    for text in ("/tmp/out.log", "/斜杠", "/stop.", "/stopped", "/newer"):
        await _expect_message(stage, "R5", text)


@scenario("R6")
async def look_for_commands_in_prompts(stage: Stage) -> None:
    for command in ("/stop", "/new", "/help"):
        outcome = await stage.outcome_of(command)
        stage.report.judge(
            "R6", not outcome.reached_host, sent=quote(command), expected="no turn", seen="a turn"
        )
    outcome = await stage.send(ODD_HELP)
    stage.report.judge(
        "R6",
        outcome.reached_host or ODD_HELP not in outcome.turn.prompt,  # The first is R3's matter.
        sent=f"{quote(ODD_HELP)}, then a question",
        expected="no trace of the command in that question's prompt",
        seen="the command in it",
    )


async def _expect_command(stage: Stage, rule: str, *parts: Part, shown: str = "") -> None:
    outcome = await stage.send(*parts)
    stage.report.judge(
        rule,
        outcome.was_obeyed,
        sent=shown or quote(str(parts[0])),
        expected="the help, and no turn",
        seen=str(outcome),
    )


async def _expect_message(stage: Stage, rule: str, text: str) -> None:
    outcome = await stage.send(text)
    stage.report.judge(
        rule, outcome.reached_host, sent=quote(text), expected="a turn for it", seen=str(outcome)
    )
