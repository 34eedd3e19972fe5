"""The forms in which a message may arrive, and text that only looks like a command."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clawhold.check.wording import quote
from clawhold.hub.hub import Hub, Part
from clawhold.hub.world import Chat, User
from clawhold.lenient import Json

RESETS = ("/new", "/reset")
REQUIRED = ("/stop", *RESETS, "/help")
COMMANDS = (*REQUIRED, "/status")

EVERYONE = {"kind": "mention", "user_id": "all", "display": "all"}
MENTIONS = "payload.message.context.mentions"
MODE = "payload.message_mode"
_REPLY = "payload.message.context.reply"
_ABSENT = object()


@dataclass(frozen=True)
class Form:
    """A message's fragments, and how its frame differs from the usual one."""

    parts: tuple[Part, ...]
    manner: str = ""
    """The difference, in words."""
    changes: Mapping[str, object] = field(default_factory=dict)
    """The new value at each path into the frame."""

    def but(self, manner: str, changes: Mapping[str, object]) -> "Form":
        return Form(self.parts, manner, changes)

    def quoting(self, author: User, text: str) -> "Form":
        preview = {"id": author.id, "nick_name": "", "fragments": [{"kind": "text", "text": text}]}
        reply = {"reply_to_msg_id": "msg-01HZY3Q8V5K7M2N4P6R8T0W1X3", "reply_preview": preview}
        return self.but(f"quoting {quote(text)}", {"event": "message.reply", _REPLY: reply})

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    def frame(self, hub: Hub, chat: Chat | None = None, sender: User | None = None) -> Json:
        frame = hub.message(self.parts, chat=chat, sender=sender)
        for path, value in self.changes.items():
            *parents, name = path.split(".")
            place = frame
            for parent in parents:
                place = place[parent]
            if value is _ABSENT:
                del place[name]
            else:
                place[name] = value
        return frame

    def __str__(self) -> str:
        return f"{' + '.join(map(_show, self.parts))} {self.manner}".rstrip()


def form(*parts: Part) -> Form:
    return Form(parts)


def _show(part: Part) -> str:
    if isinstance(part, str):
        return quote(part)
    if isinstance(part, User):
        return f"a mention of {part.name}"
    return f"a mention of {part['display']}" if "display" in part else "a mention with no name"


def odd(command: str) -> str:
    """Such as "/hElP". No client writes it so, and in a prompt it can only be the owner's text."""
    return "".join(each if place % 2 else each.upper() for place, each in enumerate(command))


def cased(command: str) -> list[Form]:
    return [form(command.upper()), form(odd(command))]


def dressed(hub: Hub, command: str) -> list[Form]:
    """Each is that command, and in a group it is for this agent."""
    me, bare = hub.agent.user, form(command)
    nameless = {"kind": "mention", "user_id": me.id}
    unseen = {"reply_to_msg_id": "msg-01HZY3Q8V5K7M2N4P6R8T0W1X4", "reply_preview": None}
    extras = {MODE: "normal", MENTIONS: [], "sender.nick_name": hub.owner.name, "payload.later": 1}
    return [
        form(f" \u3000{command}\u00a0\n"),
        form(f"@{me.name} {command}"),
        form(me, f" {command}"),
        form(me, f" @Ann\u3000{command}"),
        form("\t", me, " ", me, f"\n{command}"),
        form(me, command),
        form(nameless | {"display": f"{me.name} the Second"}, f" {command}"),
        form(nameless, f" {command}"),
        form(EVERYONE, f" {command}"),
        form("", command[:2], command[2:], " "),
        form(me, f" {command}").but("with no context.mentions", {MENTIONS: None}),
        form(me, f" {command}").but("with bare ids in context.mentions", {MENTIONS: [me.id]}),
        bare.quoting(me, "Shall I go on?"),
        form(me, f" {command}").quoting(hub.owner, "Check the logs"),
        bare.but("quoting a message that has no preview", {_REPLY: unseen}),
        bare.but("with no message_mode", {MODE: _ABSENT}),
        bare.but("with the optional fields set, and an unknown one", extras),
        # Two, so that the second meets the trace_id of the first.
        bare.but("under a trace_id that another message has too", {"trace_id": "t-1"}),
        form(f"{command} ").but(
            "under a trace_id that another message has too", {"trace_id": "t-1"}
        ),
    ]


def every_form(hub: Hub, command: str) -> list[tuple[str, Form]]:
    """With each comes the rule that a client breaks by not knowing it."""
    rules = {"R3": cased(command), "R2": dressed(hub, command)}
    return [(rule, each) for rule, forms in rules.items() for each in forms]


def not_at_the_start(hub: Hub, command: str) -> list[Form]:
    return [
        form(command[1:]),
        form(f"please {command}"),
        form(f"Hi\n{command}"),
        form("say ", hub.agent.user, f" {command}"),
        form("Why?").quoting(hub.owner, command),
    ]


def with_arguments(hub: Hub, command: str) -> list[Form]:
    return [
        form(f"{command} please check the logs"),
        form(f"{command}\u3000now"),
        form(f"{command} @Ann"),
        form(f"{command}\nand a second line"),
        form(command, f" {command}"),
        form(hub.agent.user, f" {command} it is").quoting(hub.agent.user, "Shall I go on?"),
    ]


def lookalikes(command: str) -> list[Form]:
    return [form(f"{command}{end}") for end in (".", "s", "/Out.log", "@Claw")]
