"""All of a bridge's features, as the core calls on them."""

import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from clawhold.bridge.feature import Feature, HostCommand
from clawhold.bridge.job import Job
from clawhold.errors import ClawholdError, StoreError
from clawhold.hosts.host import Event, Role, Turn
from clawhold.lenient import Json
from clawhold.protocol.frames import Frame


class FeatureSet:
    """Calls each feature in turn."""

    def __init__(self, has_commands: Callable[[], bool], log: logging.Logger) -> None:
        self._features: list[Feature] = []
        self._has_commands = has_commands
        self._log = log

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._features)

    def add(self, feature: Feature) -> None:
        self._features.append(feature)

    def commands(self) -> dict[str, HostCommand]:
        features = self._features if self._has_commands() else []
        return {command.word: command for feature in features for command in feature.commands()}

    def instructions(self, role: Role) -> list[str]:
        return [f.instructions() if role == "owner" else f.guest_instructions() for f in self]

    def follow_guest_marks(self, job: Job, marks: Sequence[str]) -> list[str]:
        return [feature.follow_guest_marks(job, marks) for feature in self]

    def context(self) -> list[str]:
        return [line for feature in self for line in feature.context()]

    def status_lines(self) -> list[str]:
        return [line for feature in self for line in feature.status_lines()]

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        for feature in self:
            turn = await feature.before_turn(job, turn)
        return turn

    def see(self, event: Event) -> None:
        for feature in self:
            feature.see(event)

    @contextlib.asynccontextmanager
    async def around_question(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            for feature in self:
                await stack.enter_async_context(feature.around_question())
            yield

    def works_in(self, folder: Path) -> bool:
        return any(feature.works_in(folder) for feature in self)

    def stop_work_of(self, job: Job) -> list[Awaitable[int]]:
        return [dying for feature in self for dying in feature.stop_work_of(job)]

    def remarks_on_idle_stop(self) -> list[str]:
        return [remark for feature in self if (remark := feature.remark_on_idle_stop())]

    def take_frame(self, frame: Frame) -> bool:
        return any(feature.take_frame(frame) for feature in self)

    async def answer_order(self, order: Json) -> Json | None:
        for feature in self:
            if (answer := await feature.answer_order(order)) is not None:
                return answer
        return None

    async def after_turn(self, job: Job) -> None:
        for feature in self:
            try:
                await feature.after_turn(job)
            except StoreError:
                raise
            except (ClawholdError, OSError) as error:
                self._log.warning("%s failed after a turn: %s", type(feature).__name__, error)
