"""The command set, and the rules that tell a command from a message."""

import enum
import re

from clawhold.protocol.messages import Me, Mention, Message, Text


class Command(enum.Enum):
    """Each command, declared once. Its line in `/help` is the phrase `help.<name>`."""

    STOP = ("/stop",)
    NEW = ("/new", "/reset")
    STATUS = ("/status",)
    HELP = ("/help",)

    def __init__(self, *words: str) -> None:
        self.words = words


class Verdict(enum.Enum):
    """What to do with a message that is no command to obey."""

    ORDINARY = enum.auto()
    """Hand it to the model."""
    IGNORE = enum.auto()
    """No effect, no reply, and the model never sees it."""


_BY_WORD = {word: command for command in Command for word in command.words}
_TYPED_NAME = re.compile(r"@(\S+)")
_MOST_NAMES = 100
"""Typed at the head of one message. Any after these count as its text."""
_LONGEST_WORD = max(map(len, _BY_WORD))


def recognise(message: Message, me: Me) -> Command | Verdict:
    """Decide what a message that passed the filter chain is."""
    in_owners_group = message.in_group and message.sender_id == me.owner_id
    if not (message.is_owner_chat(me) or in_owners_group):
        return Verdict.ORDINARY
    names, text = bare_text(message, me)
    command = _BY_WORD.get(text[: _LONGEST_WORD + 1].lower())
    if command is None:
        return Verdict.ORDINARY
    if not message.in_group:
        return command
    is_named = me.name.casefold() in (name.casefold() for name in names if name)
    is_for_me = message.addresses(me) or is_named or not (names or message.mentions)
    return command if command is Command.NEW and is_for_me else Verdict.IGNORE


def bare_text(message: Message, me: Me) -> tuple[list[str], str]:
    """Take the leading mentions off a message.

    Returns the names among them that came without an id, and the text that is left. That text
    is empty if the message holds anything else: a later mention or an attachment is an argument.
    """
    names: list[str] = []
    texts: list[str] = []
    for part in message.parts:
        match part:
            case Text():
                texts.append(part.text)
            case Mention():
                if _drop_typed_names("".join(texts), me, names):
                    return names, ""
                texts.clear()
                if not part.user_id:
                    names.append(part.display)
    text = _drop_typed_names("".join(texts), me, names)
    return names, "" if message.attachments else text


def _drop_typed_names(text: str, me: Me, names: list[str]) -> str:
    if not (text := text.strip()).startswith("@"):
        return text
    # Our own name may hold spaces, so it is tried before the plain one-word form.
    own_name = re.compile(rf"@({re.escape(me.name)})(?!\S)", re.IGNORECASE)
    words = re.compile(r"\S")
    position = 0
    while len(names) < _MOST_NAMES and (word := words.search(text, position)):
        typed = me.name and own_name.match(text, word.start())
        if not (typed := typed or _TYPED_NAME.match(text, word.start())):
            break
        names.append(typed[1])
        position = typed.end()
    return text[position:].strip()
