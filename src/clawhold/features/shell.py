"""`/sh`: the owner's own command, run at once and with no model."""

import asyncio
import contextlib
import functools
import itertools
import shutil
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawhold.bridge.plugin import (
    Awake,
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Lookups,
    OwnerLine,
    Reply,
    Tasks,
    Thread,
    Threads,
    Timing,
    Uploads,
)
from clawhold.errors import ToolError
from clawhold.features.task_list import Ongoing
from clawhold.features.tasks.output import Output
from clawhold.features.tasks.printed import KEPT, Printed, read_end, read_printed
from clawhold.features.tasks.records import MOST_RUNNING
from clawhold.features.tasks.run import Run, shell_of
from clawhold.lenient import Json, well_formed
from clawhold.protocol.clipping import clipped
from clawhold.protocol.masking import MASK, masked
from clawhold.protocol.outgoing import code_span, error_block
from clawhold.protocol.quoting import quoted
from clawhold.protocol.typography import as_typed
from clawhold.store.sessions import Session
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering

_TOO_LATE = 120
"""After a longer way, as to a sleeping laptop, the owner no longer expects it to run."""
_SLOW = 5
_LONGEST_TOLD = 1000


@dataclass(eq=False)
class _Command:
    """One `/sh`, from its message until its processes are gone."""

    text: str
    reply: Reply
    output: Output
    dismissed: asyncio.Event = field(default_factory=asyncio.Event)
    began: float = field(default_factory=time.monotonic)
    survivors: asyncio.Future[int] = field(default_factory=asyncio.Future)

    @property
    def name(self) -> str:
        return code_span(self.text, 200)


class Shell(Feature):
    """A command runs beside any turn, outside any sandbox, and at most once."""

    def __init__(
        self,
        *,
        line: OwnerLine,
        store: Store,
        threads: Threads,
        settings: ChatSettings,
        lookups: Lookups,
        uploads: Uploads,
        tasks: Tasks,
        awake: Awake,
        admit: Callable[[Job], Awaitable[None]],
        folder: Path,
    ) -> None:
        """`admit` waits for the end of a replay, whose next frame may be a `/stop`.

        It also waits for the last snapshot of a turn that has just ended there.
        """
        self._line, self._store, self._threads, self._settings = line, store, threads, settings
        self._lookups, self._uploads, self._tasks, self._awake = lookups, uploads, tasks, awake
        self._admit, self._folder = admit, folder
        self._numbers = itertools.count()
        self._running: list[_Command] = []
        self._unanswered = store.fact("shell_commands", list[str], [])
        """The name of each command to which a reply is owed, also after a restart."""

    def start(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        if names := ", ".join(self._unanswered.value):
            with self._store.transaction():
                self._unanswered.set([])
                self._line.tell("sh.cut_short", names=names)

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/sh", Timing.AT_ONCE, self._accept, takes_text=True, starts_work=True)]

    def has_work(self) -> bool:
        return bool(self._unanswered.value)

    def status_lines(self) -> Sequence[str]:
        return [self._describe(command) for command in self._running]

    def works_in(self, folder: Path) -> bool:
        return any(Path(each.reply.place.workdir).is_relative_to(folder) for each in self._running)

    def on_stop(self, thread: Thread | None) -> Sequence[Awaitable[int]]:
        meant = [each for each in self._running if thread in (None, self._thread_of(each))]
        if meant and all(each.dismissed.is_set() for each in meant):
            self._line.say(self._line.phrase("sh.stopping"), Ordering.AT_ONCE)
        for command in meant:
            command.dismissed.set()
        return [asyncio.shield(command.survivors) for command in meant]

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        """A turn's "Stopped." waits for the commands that the same `/stop` ends."""
        dying = (each for each in self._running if each.dismissed.is_set())
        return [asyncio.shield(command.survivors) for command in dying]

    async def ongoing(self) -> Sequence[Ongoing]:
        return [
            Ongoing(
                self._describe(each),
                functools.partial(self._end, each),
                functools.partial(read_end, each.output),
            )
            for each in self._running
        ]

    def _accept(self, reply: Reply) -> None:
        """In the transaction that records its message as handled, so no replay runs it again."""
        phrases = reply.phrases
        if not reply.text:
            reply.say(phrases.say("sh.usage"))
        elif self._settings.mode(reply.place) == "read-only":
            reply.say(phrases.say("sh.read_only"))
        elif len(self._running) >= MOST_RUNNING:
            reply.say(phrases.say("sh.too_many", count=MOST_RUNNING))
        else:
            output = Output(self._folder, next(self._numbers))
            command = _Command(as_typed(well_formed(reply.text)), reply, output)
            self._unanswered.set([*self._unanswered.value, command.name])
            self._store.after_commit(lambda: self._begin(command))

    def _session_for(self, reply: Reply) -> Session:
        return self._threads.session(self._threads.place(self._threads.of(reply.place)))

    def _begin(self, command: _Command) -> None:
        self._running.append(command)
        self._tasks.spawn(self._see_through(command))

    async def _see_through(self, command: _Command) -> None:
        """If a shutdown cancels this, the next start tells the owner."""
        reply, folder = command.reply, Path(command.reply.place.workdir)
        assert reply.message
        host = self._settings.hosts.named(reply.place.host)
        shell = await shell_of(host, folder, self._session_for(reply).id_for(host.name) or "")
        run = Run(command.text, folder, shell, command.output, command.dismissed)
        await self._line.outbox.claim_work()
        await self._admit(Job([reply.message], reply.place))
        refusal = self._why_not(command)
        if not refusal:
            await self._run(command, run)
        self._running.remove(command)
        command.survivors.set_result(run.survivors)
        if refusal:
            self._answer(command, refusal)
        else:
            await self._report(command, run)
        command.output.remove()

    def _why_not(self, command: _Command) -> str:
        phrases, message = command.reply.phrases, command.reply.message
        if command.dismissed.is_set():
            return phrases.say("sh.not_begun", command=command.name)
        age = self._lookups.now() - message.sent_at / 1000 if message and message.sent_at else 0
        if age > _TOO_LATE:
            return phrases.say("sh.late", command=command.name, time=phrases.duration(age))
        return ""

    async def _run(self, command: _Command, run: Run) -> None:
        def say_that_it_runs() -> None:
            if not command.dismissed.is_set():
                self._say(command, self._line.phrase("sh.slow", command=command.name))

        with contextlib.suppress(OSError):  # A full disk costs the output, and not the command.
            self._folder.mkdir(mode=0o700, exist_ok=True)
        timer = self._tasks.later(_SLOW, say_that_it_runs)
        with self._awake.held():
            await run.finish()
        timer.cancel()

    async def _report(self, command: _Command, run: Run) -> None:
        """The reply to a stop waits neither for the output to be read nor for its upload."""
        heading = self._heading(command, run)
        if is_answered := command.dismissed.is_set():
            self._answer(command, heading)
        printed = await asyncio.to_thread(read_printed, command.output, KEPT)
        self._tell_next_turn(command, run.ending, printed)
        remark, files = await self._as_file(printed)
        about_mask = self._line.phrase("approval.masked", mask=MASK) if MASK in printed.text else ""
        text = "\n".join(filter(None, [printed.block, about_mask, remark]))
        with self._store.transaction():
            if not is_answered:
                self._answer(command, f"{heading}\n{text}".rstrip())
            elif text:
                self._say(command, text)
            if files:
                command.reply.say(files)

    def _heading(self, command: _Command, run: Run) -> str:
        """One that exited just as it was stopped has done its work, so that is what is said."""
        say = self._line.phrase
        if run.survivors:
            return say("sh.survivors", command=command.name, count=run.survivors)
        if run.dismissed.is_set() and not run.ending.startswith("exit code"):
            return say("sh.stopped", command=command.name)
        key = "sh.done" if run.ending == "exit code 0" else "sh.failed"
        return say(key, command=command.name, ending=code_span(run.ending, 300))

    async def _as_file(self, printed: Printed) -> tuple[str, list[Json]]:
        """Upload an output that is too long for a message. Returns what to say of it, and it."""
        if printed.end == printed.text:
            return "", []
        try:
            file = await self._uploads.fragment("output.txt", printed.text.encode())
        except ToolError as error:
            return f"{self._line.phrase('sh.no_file')}\n{error_block(error)}", []
        key = "sh.more_in_file" if printed.lacks_beginning else "sh.all_in_file"
        return self._line.phrase(key), [file]

    def _answer(self, command: _Command, text: str) -> None:
        names = [*self._unanswered.value]
        names.remove(command.name)
        is_for_stop = command.dismissed.is_set()
        with self._store.transaction():
            self._unanswered.set(names)
            self._say(command, text, Ordering.AT_ONCE if is_for_stop else Ordering.PASSES_STALLED)

    def _say(
        self, command: _Command, text: str, ordering: Ordering = Ordering.PASSES_STALLED
    ) -> None:
        thread = self._thread_of(command)
        labelled = f"{self._threads.label(thread)}\n\n{text}" if thread.record else text
        self._line.say(labelled, ordering, thread=thread.id)

    def _thread_of(self, command: _Command) -> Thread:
        return self._threads.of(command.reply.place)

    def _tell_next_turn(self, command: _Command, ending: str, printed: Printed) -> None:
        described = {
            "command": masked(clipped(command.text, _LONGEST_TOLD), is_command=True),
            "folder": well_formed(command.reply.place.workdir),
            "ending": ending,
            "end_of_output": printed.end,
        }
        line = f"Your owner ran a command themselves: {quoted(described)}"
        self._store.tell_next_turn(line, self._thread_of(command).id)

    def _describe(self, command: _Command) -> str:
        age = self._line.phrases.duration(time.monotonic() - command.began)
        return self._line.phrase("tasks.line", name=command.name, time=age)

    async def _end(self, command: _Command) -> str:
        """One that still runs says for itself that it has stopped."""
        if command not in self._running:
            return self._line.phrase("tasks.ended", name=command.name)
        command.dismissed.set()
        return ""
