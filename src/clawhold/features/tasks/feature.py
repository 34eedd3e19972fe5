"""Background tasks as the model and the owner reach them."""

import asyncio
import contextlib
import functools
import secrets
import time
from collections.abc import Awaitable, Sequence
from pathlib import Path

from clawhold.bridge.plugin import (
    Awake,
    ChatSettings,
    Feature,
    Job,
    OwnerLine,
    OwnerTurn,
    Tasks,
    Threads,
    tool,
)
from clawhold.errors import StoreError, ToolError
from clawhold.features.task_list import Ongoing
from clawhold.features.tasks.leftovers import Leftover, Leftovers
from clawhold.features.tasks.printed import read_end
from clawhold.features.tasks.records import MOST_RUNNING, MOST_TURNS_IN_CHAIN, Records, Source, Task
from clawhold.features.tasks.run import Run, shell_of
from clawhold.hosts.asking import Action
from clawhold.hosts.host import Turn
from clawhold.hosts.process.process import LEFTOVERS, RUN
from clawhold.lenient import Json, well_formed
from clawhold.protocol.clipping import clipped
from clawhold.protocol.outgoing import code_span
from clawhold.protocol.quoting import quoted
from clawhold.store.inbox import Origin
from clawhold.store.store import Store

_TAIL = 4000
_LONGEST_TAIL = 40_000
_INSTRUCTIONS = (
    "Run a server, or a command that takes more than a few minutes, with the clawhold tool"
    " start_task, and not with nohup, & or a shell session left open. Then end your turn: do not"
    " wait for it or poll."
)


class BackgroundTasks(Feature):
    """Owns the tasks, and lists them along with what finished turns left running."""

    def __init__(
        self,
        line: OwnerLine,
        store: Store,
        threads: Threads,
        settings: ChatSettings,
        tasks: Tasks,
        awake: Awake,
        folder: Path,
    ) -> None:
        self._line = line
        self._store = store
        self._threads = threads
        self._settings = settings
        self._tasks = tasks
        self._awake = awake
        self._records = Records(store, folder)
        self._leftovers = Leftovers(store)
        self._run = store.fact("run", str, "")
        """How this run's markers begin. It is still stored at the next start only after a kill."""
        self._runs: dict[int, tuple[Run, asyncio.Task[int]]] = {}

    async def recover(self) -> None:
        """If the keepers were killed along with the bridge, turns and tasks are still running."""
        if self._run.value and (count := await self._leftovers.end_all_else(self._run.value)):
            self._line.tell("stop.survivors", count=count)
        self._run.set(secrets.token_hex(8))
        RUN.set(self._run.value)

    def close(self) -> None:
        with contextlib.suppress(StoreError):
            self._run.set("")

    def start(self) -> None:
        if cut_short := self._records.running:
            names = ", ".join(code_span(task.name, 60) for task in cut_short)
            with self._store.transaction():
                for task in cut_short:
                    self._tell_next_turn(self._records.close(task, "ended by clawhold's restart"))
                self._line.tell("tasks.cut_short", names=names)

    def instructions(self, turn: Turn) -> str:
        return _INSTRUCTIONS if turn.tools and turn.permissions != "read-only" else ""

    @tool
    async def start_task(
        self, turn: OwnerTurn, command: str, name: str = "", notify: bool = True
    ) -> str:
        """Run a shell command in the background. This returns at once.

        It starts in the working folder, with no `cd` or `export` of your earlier commands.
        It outlasts this turn. When it exits, all that it started is ended too, so keep a server in
        the foreground. You then get a turn with its exit code and the end of its output; for a
        server, set notify to false. name: a few words by which your owner will know it.
        """
        command = well_formed(command)
        if not command.strip() or "\0" in command:
            raise ToolError("Give a shell command, with no NUL character in it.")
        self._check_room()
        host = self._settings.hosts.named(turn.job.place.host)
        session = self._store.sessions.get(turn.job.session_key)
        shell = await shell_of(host, turn.workdir, session.id)
        action = Action("run", command, folder=turn.workdir, sandbox="outside", keeps_running=True)
        decision = await turn.permit(action)
        if not decision.is_granted:
            raise ToolError(decision.reason)
        self._check_room()  # Other calls may have started tasks while the owner was asked.
        task = self._records.add(_as_name(name) or _as_name(command), turn.job, turn.workdir)
        run = Run(command, turn.workdir, shell, self._records.output(task))
        self._runs[task.id] = run, self._tasks.spawn(self._see_through(task, run, notify))
        return f"It has started: {quoted(_describe(task))}"

    @tool
    async def list_tasks(self, turn: OwnerTurn) -> str:
        """List the background tasks that run or have lately ended, with their ids."""
        return "\n".join(quoted(_describe(task)) for task in self._records.all) or "There are none."

    @tool
    async def read_task(self, turn: OwnerTurn, id: int, size: int = _TAIL) -> str:
        """Read a task's state and the last `size` bytes of its output, at most 40,000."""
        return self._report(self._find(id), min(max(size, 0), _LONGEST_TAIL))

    @tool
    async def end_task(self, turn: OwnerTurn, id: int) -> str:
        """End a background task, and all that it started."""
        if survivors := await self._dismiss(self._find(id)):
            raise ToolError(f"{survivors} of its processes could not be ended.")
        return quoted(_describe(self._find(id)))

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        LEFTOVERS.set(self._leftovers.note)
        return turn

    async def after_turn(self, job: Job) -> None:
        await self._leftovers.search_if_noted()

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        for waiting in self._threads.requests(Origin.TASK):
            if (source := Source.of(waiting)) and source.job == job.id:
                self._threads.drop_request(waiting)
        return [self._dismiss(task) for task in self._records.running if task.job == job.id]

    def has_work(self) -> bool:
        return bool(self._runs)

    def works_in(self, folder: Path) -> bool:
        """Whether a task or a leftover may be writing there now."""
        # Where a leftover writes is not known, so any of them counts.
        folders = [Path(task.folder) for task in self._records.running]
        is_there = any(f.is_relative_to(folder) or folder.is_relative_to(f) for f in folders)
        return is_there or bool(self._leftovers.known())

    def status_lines(self) -> Sequence[str]:
        names = ", ".join(code_span(task.name, 40) for task in self._records.running)
        return [self._line.phrase("status.tasks", names=names)] if names else ()

    def remark_on_idle_stop(self) -> str:
        if not (count := len(self._runs) + len(self._leftovers.known())):
            return ""
        key = "tasks.remain" if self._settings.has_host_commands else "tasks.remain_at_desk"
        return self._line.phrase(key, count=count)

    async def ongoing(self) -> Sequence[Ongoing]:
        phrases = self._line.phrases

        def entry(each: Task | Leftover) -> Ongoing:
            key = "tasks.line" if isinstance(each, Task) else "tasks.leftover"
            age = phrases.duration(max(0, time.time() - each.began))
            line = phrases.say(key, name=code_span(each.name, 60), time=age)
            end = functools.partial(self._end_in_chat, each)
            if isinstance(each, Leftover):
                return Ongoing(line, end)
            return Ongoing(line, end, functools.partial(read_end, self._records.output(each)))

        return [entry(each) for each in await self._running()]

    async def answer_order(self, order: Json) -> Json | None:
        if order.get("order") != "tasks":
            return None
        running = await self._running()
        if "end" in order:
            if not (running := [each for each in running if str(each.id) == order["end"]]):
                raise ToolError(f"Nothing runs with the id {order['end']!r}. See: clawhold tasks")
            if survivors := await self._end(running[0]):
                raise ToolError(f"{survivors} of its processes could not be ended.")
        return {"tasks": [_for_desk(each) for each in running]}

    async def _running(self) -> list[Task | Leftover]:
        await self._leftovers.search()
        return [*self._records.running, *self._leftovers.known()]

    async def _see_through(self, task: Task, run: Run, gives_turn: bool) -> int:
        """If a shutdown cancels this, the record stays open, and the next start tells the owner."""
        with self._awake.held():
            await run.finish()
        del self._runs[task.id]
        with self._store.transaction():
            ended = self._records.close(task, run.ending)
            if gives_turn and not run.dismissed.is_set():
                self._request_turn(ended)
            else:
                self._tell_next_turn(ended)
        return run.survivors

    def _request_turn(self, task: Task) -> None:
        name = code_span(task.name, 60)
        if self._records.take_turn(task):
            heading = self._line.phrase("tasks.turn", name=name)
            source = str(Source(task.chain, task.job))
            place = self._threads.place_for(task.project or task.folder, task.thread)
            self._threads.request(
                Origin.TASK, self._report(task), place, heading=heading, source=source
            )
        else:
            self._tell_next_turn(task)
            self._line.tell("tasks.capped", name=name, count=MOST_TURNS_IN_CHAIN)

    def _dismiss(self, task: Task) -> Awaitable[int]:
        """Begin to end a task. The result counts the processes that would not die."""
        if task.id not in self._runs:
            return asyncio.sleep(0, result=0)
        run, finishing = self._runs[task.id]
        run.dismissed.set()
        return asyncio.shield(finishing)

    async def _end(self, each: Task | Leftover) -> int:
        return await (self._dismiss(each) if isinstance(each, Task) else each.end())

    async def _end_in_chat(self, each: Task | Leftover) -> str:
        phrases = self._line.phrases
        if survivors := await self._end(each):
            return phrases.stopped(survivors=survivors)
        return phrases.say("tasks.ended", name=code_span(each.name, 60))

    def _check_room(self) -> None:
        if len(self._runs) >= MOST_RUNNING:
            raise ToolError(f"{MOST_RUNNING} tasks run already, which is the limit. End one first.")

    def _find(self, id_: int) -> Task:
        if task := next((task for task in self._records.all if task.id == id_), None):
            return task
        raise ToolError(f"There is no task with the id {id_}. list_tasks shows them.")

    def _report(self, task: Task, size: int = _TAIL) -> str:
        return quoted(_describe(task) | {"end_of_output": self._records.output(task).tail(size)})

    def _tell_next_turn(self, task: Task) -> None:
        line = f"A background task is over: {quoted(_describe(task))}"
        self._store.tell_next_turn(line, self._threads.named(task.thread).id)


def _as_name(text: str) -> str:
    return clipped(" ".join(well_formed(text).split()), 100)


def _describe(task: Task) -> Json:
    return {
        "id": task.id,
        "name": task.name,
        "folder": task.folder,
        "state": task.ending or "running",
    }


def _for_desk(each: Task | Leftover) -> Json:
    age, is_leftover = max(0, round(time.time() - each.began)), isinstance(each, Leftover)
    return {"id": str(each.id), "name": each.name, "running_for": age, "leftover": is_leftover}
