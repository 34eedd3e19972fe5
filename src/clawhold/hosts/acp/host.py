"""An ACP agent is slow to start, so it is kept between turns."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

import acp
import msgspec

from clawhold.errors import SetupError
from clawhold.hosts.acp.agent import AUTH_REQUIRED, AcpAgent, words_of
from clawhold.hosts.acp.offer import Offer, Remembered
from clawhold.hosts.host import (
    Answer,
    Event,
    HostError,
    Model,
    SessionOpened,
    Setup,
    Turn,
)
from clawhold.hosts.listing import Listed, ListsSessions
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost, cause_of


class AcpHost(ProgramHost, ListsSessions):
    """Runs one agent process for each conversation, and drops it when it has long been idle."""

    keeps_instructions = streams = mounts_tools = gathers_attachments = is_coding_agent = True

    def __init__(
        self, argv: Sequence[str], *, idle_for: float = 600, starts_within: float = 60
    ) -> None:
        super().__init__(argv)
        self.name = Path(argv[0]).name
        self._idle_for = idle_for
        self._starts_within = starts_within
        self._offered = Remembered(list(argv))
        self._offer_file: Path | None = None
        self._kept: dict[str, tuple[AcpAgent, asyncio.Task[None]]] = {}
        """Each conversation's idle agent, with the task that will drop it."""

    async def prepare(self, setup: Setup) -> Sequence[str]:
        if setup.guests:
            raise SetupError(
                "An ACP agent cannot be locked down for guests: the protocol has no way to take"
                " its tools away. Run without --friends and --groups, or use claude or codex."
            )
        await super().prepare(setup)
        self._offer_file = setup.state / "acp-offer.json"
        self._take_offer(Remembered.read(self._offer_file, self._offered.argv))
        if setup.permissions == "full":
            return ()
        return [f"--permissions only covers what {self.name} is itself configured to ask about."]

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        agent = await self._take(turn.conversation)
        if agent and not agent.can_go_on_with(turn):
            await agent.retire()
            agent = None
        async with contextlib.AsyncExitStack() as unless_kept:
            if agent:
                agent.process.begin_turn()
            else:
                self.follow_program()
                process = await Process(self.argv, cwd=turn.workdir, env=self.env).__aenter__()
                agent = AcpAgent(process, self._starts_within)
            unless_kept.push_async_callback(agent.kill)
            try:
                yield SessionOpened(await agent.open(turn), agent.offer.model)
                async with contextlib.aclosing(agent.prompt(turn)) as events:
                    async for event in events:
                        if isinstance(event, Answer):
                            self._remember(agent.offer)
                        yield event
            except acp.RequestError as error:
                self._remember(agent.offer)
                detail = words_of(error)
                is_logged_out = error.code == AUTH_REQUIRED
                raise HostError(detail, cause_of("401" if is_logged_out else detail)) from error
            except ConnectionError:
                raise await agent.failure() from None
            unless_kept.pop_all()
        agent.process.spare_leftovers()
        self._kept[turn.conversation] = agent, asyncio.create_task(self._drop_when_idle(agent))

    async def models(self) -> Sequence[Model]:
        return self._offered.models

    def _remember(self, offer: Offer) -> None:
        before = self._offered
        compacts = "compact" in offer.commands if offer.has_listed.is_set() else before.compacts
        self._take_offer(Remembered(before.argv, offer.models or before.models, compacts))
        if self._offer_file and self._offered != before:
            with contextlib.suppress(OSError):  # The next turn tells it again.
                self._offer_file.write_bytes(msgspec.json.encode(self._offered))

    def _take_offer(self, offered: Remembered) -> None:
        self._offered = offered
        self.takes_model, self.compacts = bool(offered.models), offered.compacts

    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        return await self._list(folders, folders[0])

    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        listed = await self._list([None], workdir)
        return next((each.folder for each in listed if each.id == session), None)

    async def _list(self, folders: Sequence[Path | None], workdir: Path) -> list[Listed]:
        self.follow_program()
        process = await Process(self.argv, cwd=workdir, env=self.env).__aenter__()
        agent = AcpAgent(process, self._starts_within)
        try:
            return await agent.sessions(folders)
        except acp.RequestError as error:
            raise HostError(words_of(error)) from error
        except ValueError as error:
            raise HostError("Its list of sessions is not valid ACP.") from error
        except ConnectionError:
            raise await agent.failure() from None
        finally:
            await agent.kill()

    async def forget(self, conversation: str) -> None:
        if agent := await self._take(conversation):
            await agent.retire()

    async def close(self) -> None:
        await asyncio.gather(*map(self.forget, list(self._kept)))

    async def _take(self, conversation: str) -> AcpAgent | None:
        if conversation not in self._kept:
            return None
        agent, dropping = self._kept.pop(conversation)
        dropping.cancel()
        try:
            await asyncio.gather(dropping, return_exceptions=True)
        except asyncio.CancelledError:
            await agent.retire()  # No one else knows of it any more.
            raise
        return agent

    async def _drop_when_idle(self, agent: AcpAgent) -> None:
        await asyncio.sleep(self._idle_for)
        await agent.retire()
