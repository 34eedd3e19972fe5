"""Everything that clawhold itself says in a chat, in the platform's six languages."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources

from clawhold.commands.recognition import Command

LANGUAGES = ("en", "es", "ja", "ko", "zh", "zh_Hant")
MORE_HELP = "/commands"
_LONGEST_HELP = 600
"""Characters that fit a phone's screen."""
_FOLDER = resources.files(__package__) / "languages"
_FILES = {language: (_FOLDER / f"{language}.toml").read_bytes() for language in LANGUAGES}
"""Read along with this code, which the files may no longer fit after an upgrade in place."""


def language_of(locale: str) -> str:
    """Map a locale tag to one of `LANGUAGES`, as the platform does."""
    tag = locale.strip().lower().replace("_", "-")
    if tag.startswith(("zh-hant", "zh-tw", "zh-hk", "zh-mo")):
        return "zh_Hant"
    primary = tag.partition("-")[0]
    return primary if primary in LANGUAGES else "en"


@functools.cache
def phrases(language: str) -> dict[str, str]:
    """One language's phrases by `section.name`."""
    sections = tomllib.loads(_FILES[language].decode())
    return {f"{title}.{name}": text for title in sections for name, text in sections[title].items()}


class Phrasebook:
    """The fixed replies for one locale, such as `es` or `zh-TW`."""

    def __init__(self, locale: str = "") -> None:
        self._phrases = phrases(language_of(locale))

    def say(self, key: str, **values: object) -> str:
        return self._phrases[key].format_map(values)

    def stopped(self, waiting: int = 0, survivors: int | None = 0) -> str:
        """The reply to a `/stop` that ended a turn. `survivors` is None if that is not known."""
        key = (
            "stop.unknown" if survivors is None else "stop.survivors" if survivors else "stop.done"
        )
        first = self.say(key, count=survivors)
        return f"{first} {self.waiting(waiting)}" if waiting else first

    def already_stopping(self) -> str:
        """The reply to a `/stop` that came while an earlier one was still ending the turn."""
        return self.say("stop.joined")

    def without_attachment(self, reply: str) -> str:
        """Any reply to `/stop`, for one that came with an attachment."""
        return f"{reply} {self.say('stop.attachment')}"

    def nothing_running(self) -> str:
        return self.say("stop.idle")

    def cannot_stop(self) -> str:
        return self.say("stop.impossible")

    def new_conversation(self, group: str | None = None) -> str:
        """The reply to `/new`. With a group's title: the confirmation for the owner chat."""
        return self.say("new.done") if group is None else self.say("new.group", group=group)

    def help(
        self,
        settings: Sequence[str] = (),
        *,
        stoppable: bool = True,
        hints: Sequence[str] = (),
        host_commands: Sequence[str] = (),
        own_commands: Mapping[str, str] | None = None,
    ) -> str:
        """The reply to `/help`. `settings` are the lines about what a message can change.

        `host_commands` are only named, and `/commands` explains them.
        """
        effects = {command: self.say(f"help.{command.name.lower()}") for command in Command}
        if not stoppable:
            effects[Command.STOP] = self.say("help.cannot_stop")
        lines = []
        for command, effect in effects.items():
            word, *aliases = command.words
            lines.append(f"- {word}: {effect}")
            lines += [f"- {alias}: {self.say('help.alias', command=word)}" for alias in aliases]
        lines += [f"- {word}: {effect}" for word, effect in (own_commands or {}).items()]
        named, brief = self._pointers_to(host_commands)
        listed, in_a_line = self._listings_of(settings)
        for more, changes in ((named, listed), (named, in_a_line), (brief, in_a_line)):
            blocks = ["\n".join([*lines, *more]), "\n".join(hints), changes]
            if len(text := "\n\n".join(filter(None, blocks))) <= _LONGEST_HELP:
                break
        return text

    def explain(self, words: Sequence[str]) -> str:
        """The reply to `/commands`: a line for each."""
        return "\n".join(f"- {word}: {self.say(f'help.{word[1:]}')}" for word in words)

    def _pointers_to(self, commands: Sequence[str]) -> tuple[list[str], list[str]]:
        """The line for these commands with their names, and without."""
        if not (names := ", ".join(word for word in commands if word != MORE_HELP)):
            return [], []
        if MORE_HELP not in commands:
            return [f"- {names}"], [f"- {names}"]
        named = f"- {MORE_HELP}: {self.say('help.explains', commands=names)}"
        return [named], [self.explain([MORE_HELP])]

    def _listings_of(self, settings: Sequence[str]) -> tuple[str, str]:
        """The settings with a line each, and only their names."""
        if not settings:
            return "", ""
        heading = self.say("help.settings")
        names = ", ".join(line.partition(" (")[0] for line in settings)
        return "\n".join([heading, *(f"- {line}" for line in settings)]), f"{heading} {names}"

    def status(
        self,
        *,
        running_for: float | None,
        waiting: int,
        resumes: bool,
        tier: str,
        asking: bool = False,
        settings: Sequence[str] = (),
        others: Sequence[str] = (),
    ) -> str:
        """The reply to `/status`. `running_for` is in seconds, and None if no turn runs."""
        turn = self.say("thread.main_idle" if others else "status.idle")
        if running_for is not None:
            turn = self.say("status.running", time=self.duration(running_for))
        if asking:
            turn += " " + self.say("status.asking")
        session = self.say("status.resumes" if resumes else "status.fresh")
        lines = [turn, *([self.waiting(waiting)] if waiting else []), *others, session, *settings]
        return "\n".join(f"- {line}" for line in [*lines, self.say("status.tier", tier=tier)])

    def waiting(self, count: int) -> str:
        return self.say("queue.one" if count == 1 else "queue.many", count=count)

    def duration(self, seconds: float) -> str:
        hours, rest = divmod(int(seconds), 3600)
        minutes, seconds = divmod(rest, 60)
        unit = "time.hours" if hours else "time.minutes" if minutes else "time.seconds"
        return self.say(unit, hours=hours, minutes=minutes, seconds=seconds)

    def words(self, meaning: str) -> list[str]:
        """The words for `yes`, for `no`, or for `not_no`: idioms that only begin like a no."""
        return self._phrases[f"words.{meaning}"].split(",")
