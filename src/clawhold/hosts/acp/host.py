"""An ACP agent is slow to start, so it is kept between turns."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from clawhold.errors import SetupError
from clawhold.hosts.acp.agent import AcpAgent
from clawhold.hosts.acp.connection import RequestError
from clawhold.hosts.acp.known import WITHOUT_TOOLS, commands_in_files, recognise
from clawhold.hosts.acp.launch import Launch, plan_launch
from clawhold.hosts.acp.offer import Offer, Remembered
from clawhold.hosts.acp.sessions import LoadError
from clawhold.hosts.acp.trust import WITHOUT_FOLDERS_SETTINGS, trusts_folder
from clawhold.hosts.acp.unasked import Consent
from clawhold.hosts.acp.watch import seek_consent
from clawhold.hosts.host import (
    Answer,
    Event,
    HostError,
    Model,
    SessionLostError,
    SessionOpened,
    Setup,
    Turn,
)
from clawhold.hosts.listing import Exchange, Listed, ListsSessions
from clawhold.hosts.policy import Permissions
from clawhold.hosts.program import ProgramHost
from clawhold.hosts.reach import home_of
from clawhold.hosts.shell import Shell, find_shell
from clawhold.lenient import well_formed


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
        self._agent_name = recognise(argv) or None
        """None until the agent has said who it is, where its command line does not."""
        self._permissions: Permissions = "ask"
        self._consent = Consent(argv)
        self._has_addon = False
        self._failed_to_load: set[str | None] = set()
        """The sessions whose latest load failed."""
        self._kept: dict[str, tuple[AcpAgent, asyncio.Task[None]]] = {}
        """Each conversation's idle agent, with the task that will drop it."""

    @property
    def asks_first(self) -> Literal["yes", "unproven", "no"]:  # type: ignore[override]
        if self._consent.is_given:
            return "no"
        return "yes" if self._has_addon and not self._consent.refused else "unproven"

    async def prepare(self, setup: Setup) -> Sequence[str]:
        if setup.guests:
            raise SetupError(
                "An ACP agent cannot be locked down for guests: the protocol has no way to take"
                " its tools away. Run without --friends and --groups, or use claude or codex."
            )
        await super().prepare(setup)
        self._offer_file = setup.state / "acp-offer.json"
        self._take_offer(Remembered.read(self._offer_file, self._offered.argv))
        self._consent = Consent(self._offered.argv, setup.state / "acp-unasked.json")
        self._permissions = setup.permissions
        launch = self._plan(setup.workdir, setup.permissions)
        if setup.permissions == "full" or (self._agent_name and launch.variables):
            return ()
        return [f"{self.name} decides what it asks about. It is halted if it works unasked."]

    def shell(self, workdir: Path, session: str) -> Shell:
        wanted = self.env.get("SHELL") if self._agent_name == "opencode" else None
        return Shell(find_shell(self.env, wanted), self.env)

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        is_other = self._agent_name not in (None, "opencode")
        is_trusted = is_other or await trusts_folder(turn, home_of(self.env))
        agent = await self._take(turn.conversation)
        if agent and not (agent.can_go_on_with(turn) and agent.trusts_folder == is_trusted):
            await agent.retire()
            agent = None
        async with contextlib.AsyncExitStack() as unless_kept:
            if agent:
                agent.process.begin_turn()
            else:
                agent = await self._start(turn.workdir, turn.permissions, is_trusted)
            unless_kept.push_async_callback(agent.kill)
            try:
                session = await self._open(agent, turn)
                self._has_addon = agent.has_addon
                yield SessionOpened(session, agent.offer.model)
                if self._consent.refused and not agent.has_addon:
                    # It would do the same again, and a halt cannot take back what is done.
                    await seek_consent(turn, self._consent, self._consent.refused)
                async with contextlib.aclosing(agent.prompt(turn, self._consent)) as events:
                    async for event in events:
                        if isinstance(event, Answer):
                            self._remember(agent.offer, turn.workdir)
                        yield event
            except RequestError:
                self._remember(agent.offer, turn.workdir)
                raise
            unless_kept.pop_all()
        agent.process.spare_leftovers()
        self._kept[turn.conversation] = agent, asyncio.create_task(self._drop_when_idle(agent))

    async def _open(self, agent: AcpAgent, turn: Turn) -> str:
        """Agents word a lost session as they like, so one that fails twice in a row is given up."""
        try:
            session = await agent.open(turn)
        except LoadError as error:
            if turn.session not in self._failed_to_load:
                self._failed_to_load.add(turn.session)
                raise HostError(
                    f"It could not load the session: {error}\nSend your message again. If the"
                    " session still does not load, I will start a fresh one.",
                    error.cause,
                ) from error
            await agent.kill()
            await self._try_a_new_session(turn, agent.trusts_folder)
            raise SessionLostError(str(error)) from error
        self._failed_to_load.discard(session)
        return session

    async def _try_a_new_session(self, turn: Turn, is_trusted: bool) -> None:
        """If this raises, the fault is the agent's and not the old session's, which is kept."""
        agent = await self._start(turn.workdir, turn.permissions, is_trusted)
        try:
            await agent.open(replace(turn, session=None, model=None))
        finally:
            await agent.kill()

    async def _start(self, workdir: Path, permissions: Permissions, is_trusted: bool) -> AcpAgent:
        """A greeted agent. Read-only, one that must first say who it is starts twice."""
        was_unknown = self._agent_name is None
        try:
            launch = self._plan(workdir, permissions)
        except SetupError as error:  # Another project than the one that `prepare` checked.
            raise HostError(str(error)) from error
        if not is_trusted:
            launch = replace(launch, variables={**launch.variables, **WITHOUT_FOLDERS_SETTINGS})
        agent, name = await self._launch(launch, workdir)
        agent.trusts_folder = is_trusted
        if was_unknown:
            self._agent_name = recognise([name]) or name.casefold()
        if was_unknown and launch.writable is not None:
            await agent.kill()  # It could write the state of every known agent.
            return await self._start(workdir, permissions, is_trusted)
        return agent

    def _plan(self, workdir: Path, permissions: Permissions) -> Launch:
        return plan_launch(self._agent_name, self.argv, self.env, workdir, permissions)

    async def _launch(self, launch: Launch, workdir: Path) -> tuple[AcpAgent, str]:
        self.follow_program()
        agent = AcpAgent(*await launch.start(self.argv, workdir, self.env), self._starts_within)
        async with contextlib.AsyncExitStack() as unless_greeted:
            unless_greeted.push_async_callback(agent.kill)
            name = await agent.greet()
            unless_greeted.pop_all()
        return agent, name

    async def models(self) -> Sequence[Model]:
        return self._offered.models

    def own_commands(self, folder: Path) -> set[str]:
        listed = self._offered.commands.get(well_formed(str(folder)), [])
        return {*listed, *commands_in_files(self._agent_name or "", folder, self.env)}

    def _remember(self, offer: Offer, folder: Path) -> None:
        before = self._offered
        now = msgspec.structs.replace(before, models=offer.models or before.models)
        now.hides_tools = self._agent_name in WITHOUT_TOOLS
        if offer.has_listed.is_set():
            now.compacts = "compact" in offer.commands
            now.commands = before.commands | {well_formed(str(folder)): offer.runnable}
        self._take_offer(now)
        if self._offer_file and self._offered != before:
            with contextlib.suppress(OSError):  # The next turn tells it again.
                self._offer_file.write_bytes(msgspec.json.encode(self._offered))

    def _take_offer(self, offered: Remembered) -> None:
        self._offered = offered
        self.takes_model, self.compacts = bool(offered.models), offered.compacts
        self.hides_tools = offered.hides_tools or self._agent_name in WITHOUT_TOOLS

    async def latest_sessions(self, folders: Sequence[Path]) -> Sequence[Listed]:
        return await self._list(folders, folders[0])

    async def folder_of(self, session: str, workdir: Path) -> Path | None:
        listed = await self._list([None], workdir)
        return next((each.folder for each in listed if each.id == session), None)

    async def latest_anywhere(self, workdir: Path) -> Sequence[Listed]:
        return await self._list([None], workdir)

    async def last_exchange(self, session: str, workdir: Path) -> Exchange:
        agent = await self._start(workdir, self._permissions, is_trusted=False)
        try:
            return await agent.sessions.last_exchange(session, workdir)
        finally:
            await agent.kill()

    async def _list(self, folders: Sequence[Path | None], workdir: Path) -> list[Listed]:
        agent = await self._start(workdir, self._permissions, is_trusted=False)
        try:
            return [
                each for folder in folders for each in (await agent.sessions.in_folder(folder))[0]
            ]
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
