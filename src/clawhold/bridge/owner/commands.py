"""The one table of commands, the platform's and the features'. Recognition and `/help` read it."""

import inspect
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any

from clawhold.bridge.asking.questions import Questions
from clawhold.bridge.asking.reply import Reply
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.places.threads import Threads
from clawhold.bridge.plugin import ChatCommand, Feature, Timing
from clawhold.bridge.queue.job import Job
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.sending.outbox import Posted
from clawhold.commands.phrasebook import MORE_HELP
from clawhold.commands.recognition import Command, bare_text, recognise, slash_text
from clawhold.errors import ClawholdError, StoreError
from clawhold.lenient import Json
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import error_block
from clawhold.store.sessions import Place
from clawhold.store.store import Store

_RESERVED = ("/diff", "/undo", "/redo", "/model", "/compact", "/tasks", "/resume")
"""Alone in a message, these are always ours. Otherwise the owner's own command comes first."""


class CommandTable:
    """Finds a message's command, and runs it."""

    def __init__(
        self,
        features: Sequence[Feature],
        settings: ChatSettings,
        threads: Threads,
        questions: Questions,
        store: Store,
        lookups: Lookups,
        patience: float,
    ) -> None:
        self.platforms: Sequence[ChatCommand] = ()
        """Set once by the chat, which answers these itself."""
        self._features = features
        self._settings = settings
        self._threads = threads
        self._questions = questions
        self._store = store
        self._lookups = lookups
        self._patience = patience

    @property
    def authors(self) -> list[ChatCommand]:
        """Those that a program added. They come before any other of their word."""
        return [each for feature in self._features for each in feature.commands() if each.own_help]

    def words_in(self, place: Place) -> list[str]:
        """Those that we answer there, beside the platform's and the author's."""
        taken = self._owners_own(place).difference(_RESERVED) | {c.word for c in self.authors}
        return [command.word for command in self._hosts if command.word not in taken]

    def find(self, message: Message, place: Place) -> ChatCommand | None:
        """`place` is that of the thread which the message is meant for."""
        me = self._lookups.me
        if isinstance(verdict := recognise(message, me), Command):
            return self._named(verdict.words[0])
        bare, (word, text) = bare_text(message, me)[1], self._split(message)
        command = next((each for each in (*self.authors, *self._hosts) if each.word == word), None)
        if not command or (text and not command.takes_text):
            return None
        if not (bare or command.takes_attachments):
            return None
        is_reserved = command.own_help or (word in _RESERVED and not text)
        return command if is_reserved or word not in self._owners_own(place) else None

    def changes_folder(self, word: str | None) -> bool:
        return bool((command := self._named(word)) and command.changes_folder)

    def writes_files(self, word: str) -> bool:
        return bool((command := self._named(word)) and command.writes_files)

    def run_at_once(
        self, command: ChatCommand, message: Message, place: Place
    ) -> Coroutine[Any, Any, None] | None:
        """Returns what is left to do, if it takes time."""
        assert command.run
        text = self._split(message)[1]
        reply = Reply(self._questions, self._patience, self._at_work(place), message, text)
        if command.starts_work and not place.thread and self._is_leaving_folder:
            reply.say(reply.phrases.say("command.behind_cd", command=command.word))
            return None
        if inspect.iscoroutinefunction(command.run):
            return self._run(command, reply)
        command.run(reply)
        return None

    async def run_queued(self, job: Job, queue: Queue) -> None:
        text = self._split(job.messages[0])[1]
        reply = _QueuedReply(self._questions, self._patience, job, text, queue, self._store)
        reply.place = self._at_work(job.place)
        if command := self._named(job.command):
            await self._run(command, reply)
        else:  # It waited through a change of host or config.
            reply.say(reply.phrases.say("command.gone"))
        self._store.inbox.remove(job.items)

    @property
    def _hosts(self) -> list[ChatCommand]:
        """Those beside the platform's."""
        if not self._settings.has_host_commands:
            return []
        rows = [command for feature in self._features for command in feature.commands()]
        return [*rows, ChatCommand(MORE_HELP, Timing.AT_ONCE, self._explain)]

    @property
    def _is_leaving_folder(self) -> bool:
        """A list of folders does not count: the owner has not chosen one yet."""
        jobs = self._threads.main.queue.jobs
        return any(self.changes_folder(j.command) and self._split(j.messages[0])[1] for j in jobs)

    def _split(self, message: Message) -> tuple[str, str]:
        """A slash word in lower case, and the text after it."""
        whole = bare_text(message, self._lookups.me)[1] or slash_text(message, self._lookups.me)
        word, text = [*whole.split(maxsplit=1), "", ""][:2] if whole.startswith("/") else ("", "")
        return word[:50].lower(), text

    def _owners_own(self, place: Place) -> set[str]:
        names = self._settings.hosts.named(place.host).own_commands(self._threads.folder(place))
        return {f"/{name}" for name in names}

    def _explain(self, reply: Reply) -> None:
        words = [word for word in self.words_in(reply.place) if word != MORE_HELP]
        reply.say(reply.phrases.explain(words))

    def _at_work(self, place: Place) -> Place:
        """A command follows the agent into a worktree."""
        return place._replace(workdir=str(self._threads.folder(place)))

    def _named(self, word: str | None) -> ChatCommand | None:
        return next((each for each in (*self.platforms, *self._hosts) if each.word == word), None)

    async def _run(self, command: ChatCommand, reply: Reply) -> None:
        assert command.run
        try:
            if rest := command.run(reply):
                await rest
        except StoreError:
            raise
        except (ClawholdError, OSError) as error:
            failed = reply.phrases.say("command.failed", command=command.word)
            reply.say(f"{failed}\n{error_block(error)}")


class _QueuedReply(Reply):
    """From its first words on, a restart does not run the command again."""

    def __init__(
        self, questions: Questions, patience: float, job: Job, text: str, queue: Queue, store: Store
    ) -> None:
        super().__init__(questions, patience, job.place, job.messages[0], text)
        self._job, self._queue, self._store = job, queue, store

    @property
    def is_overtaken(self) -> bool:
        jobs = self._queue.jobs
        return any(job.messages for job in jobs[jobs.index(self._job) + 1 :])

    def say(self, content: str | Iterable[Json]) -> Posted:
        with self._store.transaction():
            self._store.inbox.remove(self._job.items)
            return super().say(content)
