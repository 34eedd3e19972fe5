"""One turn's exchange of JSON lines with a host, in which the reader never waits for a person."""

import abc
import asyncio
import itertools
from collections.abc import AsyncGenerator, Callable, Coroutine, Hashable, Iterator
from typing import Any

from clawhold.hosts.host import Answer, Event, FollowUp, HostError, Turn, Working
from clawhold.hosts.process.process import Process
from clawhold.lenient import Json

HOOK_STOPPED = "A hook stopped this turn."
"""Both hosts call such a turn a success, though its work may be half done."""


class Dialogue(abc.ABC):
    """Reads the host's lines, and owns the tasks that answer its requests and pass on follow-ups.

    A subclass says what the lines mean on its host.
    """

    def __init__(self, process: Process, turn: Turn) -> None:
        self._process = process
        self._turn = turn
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._steering: asyncio.Task[None] | None = None
        self._may_steer = asyncio.Event()
        self._may_steer.set()

    @abc.abstractmethod
    def _translate(self, message: Json) -> Iterator[Event | HostError]:
        """What a line tells the bridge. An `Answer` or an error ends the turn."""

    @abc.abstractmethod
    def _react(self, message: Json) -> None:
        """Do what a line asks of us, without waiting."""

    @abc.abstractmethod
    def _steer(self, follow_up: FollowUp) -> None:
        """Send a follow-up to the host."""

    async def events(self) -> AsyncGenerator[Event, None]:
        """Yield the turn's events, up to its `Answer`. Closing this ends every task."""
        try:
            async for message in self._process.messages():
                # A line that ends the turn has few events. Countless ones must not hold the loop.
                rest = self._translate(message)
                events = list(itertools.islice(rest, 100)) or [Working()]
                if is_over := isinstance(events[-1], Answer | HostError):
                    # Before any yield, so that no follow-up is sent to a turn that has ended.
                    await self._end_tasks()
                for event in itertools.chain(events, rest):
                    if isinstance(event, HostError):
                        raise event
                    yield event
                if is_over:
                    return
                # After the yields, so that the model's words come before its question.
                self._react(message)
            await self._end_tasks()
            for event in self._unsent_text():
                yield event
            raise await self._process.failure()
        finally:
            await self._end_tasks()

    @abc.abstractmethod
    def _unsent_text(self) -> Iterator[Event]:
        """The text that was still held back when the host died."""

    def _begin_steering(self) -> None:
        async def pass_on() -> None:
            while True:
                follow_up = await self._turn.follow_ups.get()
                await self._may_steer.wait()
                if not follow_up.recalled.is_set():
                    self._steer(follow_up)

        if not self._steering:
            self._steering = self._start(object(), pass_on())

    def _answer(
        self, request_id: Hashable, respond: Callable[[], Coroutine[Any, Any, Json]]
    ) -> None:
        async def answer() -> None:
            self._process.send(await respond())

        self._start(request_id, answer())

    def _withdraw(self, request_id: Hashable) -> None:
        if task := self._tasks.get(request_id):
            task.cancel()

    def _start(self, key: Hashable, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.pop(key, None)
            if not task.cancelled() and (error := task.exception()):
                # The host would wait for ever. This wakes the reader, which fails the turn.
                failure = HostError(f"clawhold could not write to it: {error!r}")
                failure.__cause__ = error
                self._process.stdout.set_exception(failure)

        task = self._tasks[key] = asyncio.create_task(work)
        task.add_done_callback(finish)
        return task

    async def _end_tasks(self) -> None:
        if tasks := list(self._tasks.values()):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
