"""The ways in which an owner may write a command, and text that only looks like one."""

from clawhold.check.stage import Stage
from clawhold.check.wording import quote
from clawhold.hub.hub import Part
from clawhold.hub.world import User

RESETS = ("/new", "/reset")
REQUIRED = ("/stop", *RESETS, "/help")

Spelling = tuple[Part, ...]


async def answered_commands(stage: Stage) -> list[str]:
    """The commands that this client obeys when they are written plainly."""
    return [each for each in (*REQUIRED, "/status") if (await stage.outcome_of(each)).was_obeyed]


def odd(command: str) -> str:
    """Such as "/hElP". No client writes it so, and in a prompt it can only be the owner's text."""
    return "".join(each if place % 2 else each.upper() for place, each in enumerate(command))


def cased(command: str) -> list[Spelling]:
    return [(command.upper(),), (odd(command),)]


def dressed(stage: Stage, command: str) -> list[Spelling]:
    me = stage.hub.agent.user
    long_name = {"kind": "mention", "user_id": me.id, "display": f"{me.name} the Second"}
    return [
        (f" \u3000{command}\u00a0\n",),
        (f"@{me.name} {command}",),
        (me, f" {command}"),
        (me, f" @Ann\u3000{command}"),
        (long_name, f" {command}"),
    ]


def with_arguments(command: str) -> list[str]:
    return [
        f"{command} please check the logs",
        f"{command} now",
        f"{command} @Ann",
        f"{command}\nand a second line",
    ]


def lookalikes(command: str) -> list[str]:
    return [f"{command}.", f"{command}s", f"{command}/Out.log"]


def shown(spelling: Spelling) -> str:
    def show(part: Part) -> str:
        if isinstance(part, str):
            return quote(part)
        return f"a mention of {part.name if isinstance(part, User) else part['display']}"

    return " + ".join(map(show, spelling))
