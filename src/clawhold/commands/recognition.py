"""The command set, and the rules that tell a command from a message."""

import enum
import re
from collections.abc import Sequence

from msgspec.structs import replace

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


_Parts = Sequence[Text | Mention]

_BY_WORD = {word: command for command in Command for word in command.words}
_TYPED_NAME = re.compile(r"@(\S+)")
_SLASH_WORD = re.compile(r"/\w[\w:.-]{0,99}(?!\S)")
_MOST_NAMES = 100
"""Typed at the head of one message. Any after these count as its text."""
_LONGEST_WORD = max(map(len, _BY_WORD))


def recognise(message: Message, me: Me) -> Command | Verdict:
    """Decide what a message that passed the filter chain is."""
    in_owners_group = message.in_group and message.sender_id == me.owner_id
    if not (message.is_owner_chat(me) or in_owners_group):
        return Verdict.ORDINARY
    names, rest = _without_leading_mentions(message.parts, me)
    if not (rest and rest[0].text.startswith("/")):
        return Verdict.ORDINARY
    word, arguments = _first_word(rest)
    command = _BY_WORD.get(word.lower())
    # A screenshot of what is going wrong must not keep `/stop` from stopping it.
    if command is None or (message.attachments and command is not Command.STOP):
        return Verdict.ORDINARY
    if not message.in_group:
        return Verdict.ORDINARY if arguments else command
    later_names, words = _without_leading_mentions(arguments, me)
    names += later_names
    is_named = me.name.casefold() in (name.casefold() for name in names if name)
    is_for_me = message.addresses(me) or is_named or not (names or message.mentions)
    if command is Command.NEW and not is_for_me and not words:
        return Verdict.IGNORE
    if arguments:
        return Verdict.ORDINARY
    return command if command is Command.NEW else Verdict.IGNORE


def bare_text(message: Message, me: Me) -> tuple[list[str], str]:
    """Take the leading mentions off a message.

    Returns the names among them that came without an id, and the text that is left. That text
    is empty if the message holds anything else: a later mention or an attachment is an argument.
    """
    names, rest = _without_leading_mentions(message.parts, me)
    return names, rest[0].text if len(rest) == 1 and not message.attachments else ""


def _without_leading_mentions(parts: _Parts, me: Me) -> tuple[list[str], _Parts]:
    """The names that came without an id, and what is left: nothing, or parts with a text first."""
    names: list[str] = []
    texts: list[str] = []
    for position, part in enumerate(parts):
        match part:
            case Text():
                texts.append(part.text)
            case Mention():
                if text := _drop_typed_names("".join(texts), me, names):
                    return names, [Text(text), *parts[position:]]
                texts.clear()
                if not part.user_id:
                    names.append(part.display)
    text = _drop_typed_names("".join(texts), me, names)
    return names, [Text(text)] if text else []


def _first_word(parts: _Parts) -> tuple[str, _Parts]:
    """The first word, cut off where it is too long for a command, and all that follows it."""
    text = parts[0].text
    word = text[: _LONGEST_WORD + 1].split()[0]
    return word, parts[1:] if word == text else [Text(text[len(word) :]), *parts[1:]]


def _drop_typed_names(text: str, me: Me, names: list[str]) -> str:
    if not (text := text.strip()).startswith("@"):
        return text
    # Our own name may hold spaces, so it is tried before the plain one-word form. Since its end
    # is known, it needs no space after it: Chinese and Japanese are typed without any.
    own_name = re.compile(rf"@({re.escape(me.name)})(?![^\s/@])", re.IGNORECASE)
    words = re.compile(r"\S")
    position = 0
    while len(names) < _MOST_NAMES and (word := words.search(text, position)):
        typed = me.name and own_name.match(text, word.start())
        if not (typed := typed or _TYPED_NAME.match(text, word.start())):
            break
        names.append(typed[1])
        position = typed.end()
    return text[position:].strip()


def slash_text(message: Message, me: Me) -> str:
    """The message's text if it has the form of a command, such as `/deploy staging`."""
    _, parts = _without_leading_mentions(message.parts, me)
    text = replace(message, parts=tuple(parts)).text_for_model
    return text if _SLASH_WORD.match(text) else ""
