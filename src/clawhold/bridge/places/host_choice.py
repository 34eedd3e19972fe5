"""The hosts that an agent may run on, and the one that the owner chose with `/model`."""

import asyncio
import functools
import logging
from collections.abc import Sequence

from clawhold.bridge.tasks import succeeds
from clawhold.errors import ClawholdError, SetupError
from clawhold.hosts.host import Host, Setup
from clawhold.store.store import Store

_ANSWERS_WITHIN = 10


class HostChoice:
    """A host comes into use only once it is prepared, which is what locks it down for guests."""

    def __init__(
        self, hosts: Sequence[Host], setup: Setup, store: Store, log: logging.Logger
    ) -> None:
        """The first host is the configured one."""
        self.configured = self.current = hosts[0]
        self._hosts = hosts
        self._setup = setup
        self._log = log
        self._prepared: list[Host] = []
        self._chosen = store.fact("chosen_host", dict[str, str], {})
        """Under the configured host's name, so that a change of the config overrules it."""

    @property
    def others(self) -> list[Host]:
        return [host for host in self._hosts if host is not self.current]

    def named(self, name: str) -> Host:
        """A job from before a restart may name one that is no longer in use."""
        return next((host for host in self._prepared if host.name == name), self.current)

    async def forget(self, conversation: str, patience: float, host: str = "") -> bool:
        """False if the host failed at it or took too long. Neither may hold up a queue."""
        forget = functools.partial(self.named(host).forget, conversation)
        return await succeeds(forget, patience, self._log, "forget")

    async def start(self) -> None:
        name = self._chosen.value.get(self.configured.name)
        if chosen := next((host for host in self.others if host.name == name), None):
            try:
                await self.prepare(chosen)
            except SetupError as error:
                self._log.warning("/model chose %s, which cannot be used now: %s", name, error)
            else:
                self.current = chosen
        await self.prepare(self.current)

    async def prepare(self, host: Host) -> None:
        if host not in self._prepared:
            for warning in await host.prepare(self._setup):
                self._log.warning("%s", warning)
            self._prepared.append(host)

    def change_to(self, host: Host) -> None:
        assert host in self._prepared
        self._chosen.set({self.configured.name: host.name})
        self.current = host

    async def warn_if_logged_out(self) -> bool:
        """Returns whether it is. If it cannot be asked, its first turn shows the trouble."""
        try:
            async with asyncio.timeout(_ANSWERS_WITHIN):
                fix = await self.current.login_problem()
        except (ClawholdError, OSError):
            return False
        if fix:
            self._log.warning("%s is not logged in. %s", self.current.name, fix)
        return bool(fix)
