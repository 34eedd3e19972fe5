"""The people whom a typed line can speak for: the owner, a friend, and both in a group."""

import difflib
import functools
import os
import re
import shlex
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hub.hub import Hub, Part
from clawhold.hub.world import Chat

HELP = """\
Type a message, or /stop, /new, /status or /help. Besides:
  :attach FILE [TEXT]   send a file
  :quote TEXT           reply to the agent's last message, as to steer its turn
  :friend TEXT          write as the friend Sam (needs --friends)
  :group TEXT           write in a group with Sam; @Claw mentions the agent (needs --groups)
  :group-friend TEXT    write in that group as Sam
  :allow, :refuse       answer the oldest permission card of the platform (needs --social)
  :quit                 leave, as does Ctrl-D"""

_DIRECTIONS = re.findall(r":[a-z-]+", HELP)
_BATCH_DELAY = 2


class Cast:
    """Sends each typed line to the hub as the person whom it names."""

    def __init__(self, hub: Hub, *, friends: bool, groups: bool) -> None:
        self._hub = hub
        self._is_on = {"--friends": friends, "--groups": groups}

    @functools.cached_property
    def _friend_chat(self) -> Chat:
        return self._hub.add_friend("Sam")

    @functools.cached_property
    def _group(self) -> Chat:
        group = self._hub.add_group("Book club", self._friend_chat.members[0])
        self._hub.configure(group, batch_delay=_BATCH_DELAY)
        return group

    def add_company(self) -> None:
        """Give the social tools something to find: Sam's group and moment, and a stranger."""
        self._hub.add_moment(self._group.members[-1], "I have finished the book!")
        self._hub.request_friendship(self._hub.add_user("Kim"), "Hello, I am Sam's sister.")

    def speak(self, line: str) -> str:
        """Send a typed line, and return the id of its message or card."""
        word, _, text = line.strip().partition(" ")
        match word:
            case ":attach":
                return self._attach(text)
            case ":quote":
                own = [sent for sent in self._hub.sent if sent.chat_id == self._hub.agent.chat.id]
                return self._hub.say(text, quote=own[-1] if own else None)
            case ":allow" | ":refuse":
                return self._answer_card("approved" if word == ":allow" else "denied")
            case ":friend":
                self._require("--friends")
                return self._hub.say(text, chat=self._friend_chat)
            case ":group" | ":group-friend":
                self._require("--groups")
                sender = self._hub.owner if word == ":group" else self._friend_chat.members[0]
                return self._hub.say(*self._with_mentions(text), chat=self._group, sender=sender)
        likely = difflib.get_close_matches(word, _DIRECTIONS, n=1, cutoff=0.8)
        if likely and word.startswith(":") and word not in likely:
            raise SetupError(f"That was not sent. Did you mean {likely[0]}? :help lists them all.")
        return self._hub.say(line)

    def _answer_card(self, outcome: str) -> str:
        if not self._hub.cards:
            raise SetupError("No permission card is open.")
        self._hub.decide(card := self._hub.cards[0], outcome)
        return card.id

    def _require(self, flag: str) -> None:
        if not self._is_on[flag]:
            raise SetupError(f"The agent would drop that. Start again with {flag}.")

    def _attach(self, typed: str) -> str:
        if not typed.strip():
            raise SetupError("Name a file: :attach FILE [TEXT]")
        words = shlex.shlex(typed, posix=True)
        words.whitespace_split, words.commenters = True, ""
        try:
            file = Path(os.path.expanduser(words.get_token() or ""))
            fragment = self._hub.attachment(file.name, file.read_bytes())
        except (OSError, ValueError) as error:
            raise SetupError(f"Cannot attach that: {error}. Type :attach FILE [TEXT]") from error
        return self._hub.say(str(words.instream.readline()), fragment)

    def _with_mentions(self, text: str) -> list[Part]:
        members = {f"@{user.name}".casefold(): user for user in self._group.members}
        return [members.get(part.casefold(), part) for part in re.split(r"(@\w+)", text) if part]
