"""An agent on this machine. This is the library's main class, and what the command line uses."""

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar, get_args

from msgspec.structs import replace

from clawhold import localsocket
from clawhold.bridge.bridge import Bridge
from clawhold.bridge.local_time import zone_of
from clawhold.bridge.options import FollowUps, Limits, Options, Verbosity
from clawhold.bridge.places.host_choice import HostChoice
from clawhold.bridge.places.settings import LANGUAGE_TAG
from clawhold.bridge.speech.models import checked_model
from clawhold.bridge.tasks import succeeds
from clawhold.daemon.control import Control
from clawhold.daemon.home import DEFAULT_AGENT, Home
from clawhold.daemon.safety import refuse_unsafe
from clawhold.daemon.status import describe
from clawhold.errors import (
    NotRunningError,
    PairingError,
    PairingLostError,
    SetupError,
    StoreError,
    SupersededError,
)
from clawhold.features import make_features
from clawhold.features.own_commands import OwnCommand
from clawhold.hosts.function import as_host
from clawhold.hosts.host import Host, Setup
from clawhold.hosts.policy import Permissions
from clawhold.hosts.program import ProgramHost, locate
from clawhold.hosts.responding import Respond
from clawhold.lenient import Json
from clawhold.link import pairing
from clawhold.link.account import REVOKED, Account
from clawhold.link.link import Link
from clawhold.link.network import open_session
from clawhold.link.pace import Pace
from clawhold.link.timeouts import awake_timeout
from clawhold.protocol.identity import DEFAULT_SERVER, Identity, installation_id
from clawhold.store.facts import LastRun, Profile
from clawhold.store.store import Store

_HOST_CLOSES_WITHIN = 2
_Function = TypeVar("_Function", bound=Respond)


class Agent:
    """One identity, with its state in `home`: by default `CLAWHOLD_HOME` or the usual folders."""

    def __init__(self, name: str = DEFAULT_AGENT, home: Path | None = None) -> None:
        self.name = name
        self.home = Home(name, home)
        self.pace = Pace()
        self.limits = Limits()
        self._bridge: Bridge | None = None
        """While it runs in this process."""
        self._commands: dict[str, OwnCommand] = {}
        self._log = logging.getLogger(f"clawhold.{name}")

    @property
    def is_idle(self) -> bool:
        """Whether ending `run` now would cut nothing short."""
        return not self._bridge or self._bridge.is_idle

    def announce_new_code(self, *, restarts: bool) -> None:
        """Tell the owner that clawhold was upgraded under the running bridge."""
        if self._bridge:
            self._bridge.line.tell("upgrade.restarts" if restarts else "upgrade.restart_it")

    @property
    def is_paired(self) -> bool:
        with self.stored() as store:
            return bool(store and store.identity.value and store.identity.value.has_tokens)

    @property
    def is_superseded(self) -> bool:
        """Whether another installation has taken over, so that `run` refuses until `reclaim`."""
        with self.stored() as store:
            return bool(store and store.identity.value and store.identity.value.is_superseded)

    @contextlib.contextmanager
    def stored(self) -> Iterator[Store | None]:
        """The agent's state for reading, if it has any. This works while a bridge holds it."""
        if self.home.database.exists():
            self.home.clear_way_to_database()
            with contextlib.closing(Store(self.home.database)) as store:
                yield store
        else:
            yield None

    async def pair(
        self,
        code: str,
        *,
        server: str | None = None,
        repair: bool = False,
        platform: str | None = None,
    ) -> str:
        """Redeem a connect code and save the identity. Returns the agent's name in the chat.

        Without `server`, `CLAWCHAT_BASE_URL` and `CLAWCHAT_WEBSOCKET_URL` say where it is.
        `platform` is the label that the app shows for what answers, such as `codex`.
        """
        code = pairing.clean_code(code)
        with self.home.held(), contextlib.closing(Store(self.home.database)) as store:
            before = store.identity.value
            if before and before.has_tokens and not repair:
                raise PairingError(
                    f"The agent {self.name!r} is already paired. To pair it again, add --repair."
                    " For a second agent, add --agent NAME."
                )
            server, socket_url = _addresses(server, before)
            async with open_session(server) as session:
                identity, described = await pairing.pair(
                    session,
                    code,
                    server=server,
                    socket_url=socket_url,
                    install_id=store.install_id(),
                    before=before,
                    platform=platform,
                )
                # Saved before anything else is awaited: the code is spent.
                is_same = before and before.user_id == identity.user_id
                profile = store.profile.value if is_same else Profile()
                store.save_pairing(identity, profile.updated(described, None))
                self.home.unasked_agents.unlink(missing_ok=True)
                owner = await pairing.ask_about_owner(session, identity)
                store.profile.set(store.profile.value.updated(None, owner))
            return store.profile.value.name

    def reclaim(self) -> bool:
        """Let the next `run` take the agent back. False if it was not taken over."""
        if not self.is_paired:
            raise self._not_paired()
        if not self.is_superseded:
            return False
        with self.home.held(), contextlib.closing(Store(self.home.database)) as store:
            if identity := store.identity.value:
                store.save_identity(replace(identity, is_superseded=False))
        return True

    def command(
        self, word: str, help: str, *, takes_text: bool = False
    ) -> Callable[[_Function], _Function]:
        """A decorator, to have a function answer the owner's `word`, such as `/weather`.

        It is called as `respond` is, but always in this process. `help` is its line in `/help`.
        With `takes_text`, words may follow, and are the turn's `text`.
        """

        def add(function: _Function) -> _Function:
            if self._bridge:
                raise SetupError(f"Add {word} before the agent runs.")
            if word in self._commands:
                raise SetupError(f"{word} is already a command of this agent. Choose another word.")
            self._commands[word] = OwnCommand(word, help, function, takes_text)
            return function

        return add

    async def run(
        self,
        host: Host | Respond,
        options: Options | None = None,
        *,
        other_hosts: Sequence[Host] = (),
    ) -> NoReturn:
        """Hold the connection and answer with `host`, until cancelled.

        `host` is a `Host`, or a function from a `Turn` to its reply. Between coding agents,
        the owner can change to one of `other_hosts` with `/model`.
        """
        host = as_host(host)
        options = checked(options or Options(), may_be_gone=self._folders_used())
        refuse_unsafe(host, options)
        if not self.home.database.exists():
            raise self._not_paired()
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(self.home.held())
            store = stack.enter_context(contextlib.closing(Store(self.home.database)))
            if not (identity := store.identity.value):
                raise self._not_paired()
            if not identity.has_tokens:
                raise PairingLostError(REVOKED + self.home.flag)
            if identity.is_superseded:
                raise SupersededError(self.home.flag)
            every_host = [host, *(other_hosts if options.host_commands else ())]
            for each in every_host:
                stack.push_async_callback(
                    succeeds, each.close, _HOST_CLOSES_WITHIN, self._log, "close"
                )
            hosts = await self._prepare(every_host, options, store)
            store.last_run.set(LastRun(host.stoppable))
            store.folders.set(frozenset(map(str, [options.workdir, *options.projects.values()])))

            session = await stack.enter_async_context(open_session(identity.server))
            account = Account(session, identity, store.save_identity, self.pace, self._log)
            link = Link(
                session,
                account,
                self.pace,
                self._log,
                installation=installation_id(identity.install_id, self.home.place),
                reliable=options.reliable_delivery,
            )
            bridge = Bridge(
                *(link, store, hosts, options, self.limits),
                state=self.home.folder,
                private=(self.home.agents, *self.home.configs),
                make_features=functools.partial(make_features, own_commands=self._commands),
                log=self._log,
            )
            answering = localsocket.answering(Control(bridge).answer)
            control = localsocket.Listener(self.home.control, answering)
            await bridge.recover()
            control.open()
            stack.push_async_callback(control.close)
            try:
                self._bridge = bridge
                await bridge.run()
            except SupersededError:
                raise SupersededError(self.home.flag) from None
            finally:
                self._bridge = None
        raise AssertionError("unreachable")

    async def status(self) -> Json:
        """The agent's state, as `clawhold status --json` prints it."""
        try:
            async with awake_timeout(self.pace.handshake):
                return {"name": self.name, **await self._tell("status")}
        except TimeoutError:
            raise SetupError(
                f"The bridge of the agent {self.name!r} does not answer. If it is suspended, resume"
                " it with fg; otherwise end it and start it again."
            ) from None
        except NotRunningError:
            with self.stored() as store:
                return {"name": self.name, **describe(store)}

    async def ask(self, text: str) -> None:
        """Queue a turn in the owner chat, as if the owner had written `text`."""
        await self._tell("ask", text=text)

    async def send(self, text: str = "", file: Path | str | None = None) -> bool:
        """Send the owner a message. False if the hub has not confirmed it yet: it stays queued."""
        answer = await self._tell(
            "send", text=text, file=str(Path(file).absolute()) if file else ""
        )
        return bool(answer["confirmed"])

    async def stop(self, chat_id: str = "") -> bool:
        """End a chat's turn, and return once its processes are gone. False if none was running."""
        return bool((await self._tell("stop", chat=chat_id))["stopped"])

    async def attach(self, session_id: str | None = None) -> str | None:
        """Have the owner chat go on with a session from the desk. Returns the one it replaces.

        With no id, it is the latest in this folder. The agent moves to the session's folder.
        """
        replaced: str | None = (await self.attach_in_detail(session_id))["replaced"]
        return replaced

    async def attach_in_detail(self, session_id: str | None = None) -> Json:
        """As `attach`. Returns the `session`, its `folder`, and the session that it `replaced`."""
        if session_id is None:
            return await self._tell("attach latest", folder=str(Path.cwd()))
        return await self._tell("attach", session=session_id)

    async def _tell(self, order: str, **details: object) -> Json:
        try:
            return await localsocket.request(self.home.control, {"order": order, **details})
        except NotRunningError:
            raise NotRunningError(
                f"The agent {self.name!r} is not running. Start it: clawhold run{self.home.flag}"
            ) from None

    def _folders_used(self) -> set[str]:
        """One of these that is missing was deleted, and is no mistake in the config."""
        with self.stored() as store:
            if not store:
                return set()
            return {*store.folders.value, *(s.workdir for s in store.sessions.all().values())}

    async def _prepare(
        self, every_host: Sequence[Host], options: Options, store: Store
    ) -> HostChoice:
        setup = Setup(options.workdir, self.home.folder, options.has_guests, options.permissions)
        hosts = HostChoice(every_host, setup, store, self._log)
        await hosts.start()
        host = hosts.current
        self._log.info(
            "host: %s, in %s, permissions: %s", host.name, options.workdir, options.permissions
        )
        if options.model and isinstance(host, ProgramHost) and not host.takes_model:
            unless = " unless it offers a choice" if host.is_coding_agent else ""
            self._log.warning(
                "--model has no effect on %s%s: set its model there.", host.name, unless
            )
        for folder in {options.workdir, *options.projects.values()}:
            if not folder.is_dir():
                self._log.warning("The folder %s is gone. No turn will run in it.", folder)
        return hosts

    def _not_paired(self) -> PairingLostError:
        others = [name for name in agent_names(self.home.root) if name != self.name]
        return PairingLostError(
            f"The agent {self.name!r} is not paired. Make a connect code in the ClawChat app, then:"
            f" clawhold pair CODE{self.home.flag}"
            + (f"\nOr pick another with --agent: {', '.join(others)}" if others else "")
        )


def agent_names(home: Path | None = None) -> list[str]:
    """Every agent that has ever been paired. A failed pairing leaves state too, for its retry."""

    def has_identity(name: str) -> bool:
        try:
            with Agent(name, home).stored() as store:
                return bool(store and store.identity.value)
        except StoreError:
            return True  # Whoever opens it next reports why.

    return list(filter(has_identity, Home(root=home).all_names()))


def checked(options: Options, may_be_gone: Container[str] = ()) -> Options:
    """The options with absolute paths, or an error that says what is wrong with them."""
    folders = {"The workdir": options.workdir}
    folders |= {f"The project {name!r}": path for name, path in options.projects.items()}
    for what, path in folders.items():
        if not Path(path).is_dir() and os.path.realpath(path) not in may_be_gone:
            raise SetupError(f"{what} is not a folder: {path}. Create it, or name another.")
    kinds = {"permissions": Permissions, "progress": Verbosity, "follow_ups": FollowUps}
    for name, kind in kinds.items():
        if (value := getattr(options, name)) not in get_args(kind):
            raise SetupError(f"{name} is {value!r}. Use one of: {', '.join(get_args(kind))}.")
    for name, seconds in {
        "turn": options.turn_timeout,
        "question": options.question_timeout,
    }.items():
        if not seconds > 0:
            raise SetupError(f"The {name} timeout is a number of seconds above 0.")
    if options.parallel_turns < 1:
        raise SetupError("parallel-turns is a number of 1 or more.")
    if options.language and not LANGUAGE_TAG.fullmatch(options.language):
        raise SetupError(f"{options.language!r} is no language tag. Use one such as es or zh-TW.")
    if options.timezone:
        zone_of(options.timezone)
    workdir = Path(options.workdir).resolve()
    transcribe = list(options.transcribe)
    return dataclasses.replace(
        options,
        workdir=workdir,
        projects={name: Path(path).resolve() for name, path in options.projects.items()},
        transcribe=transcribe and [locate(transcribe[0], workdir), *transcribe[1:]],
        voice_model=checked_model(options.voice_model),
    )


def _addresses(server: str | None, before: Identity | None) -> tuple[str, str]:
    """The flag wins, then the environment, then the server that the agent was paired with."""
    socket_url = os.environ.get("CLAWCHAT_WEBSOCKET_URL")
    from_environment = os.environ.get("CLAWCHAT_BASE_URL", "")
    if server and server.rstrip("/") != from_environment.rstrip("/"):
        socket_url = None  # It belongs to another server, which must not get this one's token.
    if not (server := server or from_environment) and before:
        server, socket_url = before.server, socket_url or before.socket_url
    return pairing.addresses(server or DEFAULT_SERVER, socket_url)
