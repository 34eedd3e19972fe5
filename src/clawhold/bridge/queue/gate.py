"""When queued work may start."""

from clawhold.bridge.lookups import Latch, Refetch
from clawhold.bridge.queue.job import Job
from clawhold.store.inbox import Origin


class Gate:
    """Holds work back until a replay is over, for its next frame may be a `/stop`."""

    def __init__(self, replay: Latch, profile: Refetch) -> None:
        self.is_closed = False
        """For good: the bridge is shutting down."""
        self._replay = replay
        self._profile = profile
        self._has_connected = False

    def on_connected(self) -> None:
        self._has_connected = True
        self._replay.hold()

    def on_replay_done(self) -> None:
        self._replay.release()

    def close(self) -> None:
        self.is_closed = True

    def holds(self, job: Job) -> bool:
        """A message from before a restart may have been stopped since. Local work cannot."""
        return job.origin is Origin.CHAT and not self._has_connected

    async def admit(self, job: Job) -> None:
        if self._has_connected or self.holds(job):
            await self._profile.fresh()
            await self._replay.wait()
