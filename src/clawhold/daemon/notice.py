"""Telling the owner why their agent cannot start, with no bridge and no config."""

import asyncio
import contextlib
import logging

from clawhold.commands.phrasebook import Phrasebook
from clawhold.daemon.agent import Agent
from clawhold.daemon.supervision import service_flag
from clawhold.errors import ClawholdError, HeldError, SetupError
from clawhold.lenient import Json
from clawhold.link.account import Account
from clawhold.link.link import Link
from clawhold.link.network import open_session
from clawhold.protocol import frames
from clawhold.protocol.identity import Identity, installation_id
from clawhold.protocol.outgoing import error_block
from clawhold.store.store import Store

_SENDS_WITHIN = 20


class Notice:
    """One message. However often it is tried, it keeps its id and so shows once.

    It is sent as a second device. The hub keeps a place in the replay for each, so what the owner
    has written meanwhile still waits for the bridge.
    """

    def __init__(self, agent: Agent, service: str) -> None:
        self._agent = agent
        self._service = service
        self._id = frames.new_message_id()
        self._log = logging.getLogger(f"clawhold.{agent.name}")

    async def send(self, cause: SetupError) -> bool:
        """False if another try may do better: the hub has not answered."""
        home = self._agent.home
        try:
            if home.database.exists():
                with home.held(), contextlib.closing(Store(home.database)) as store:
                    identity = store.identity.value
                    if identity and identity.has_tokens and not identity.is_superseded:
                        async with asyncio.timeout(_SENDS_WITHIN):
                            await self._send(store, identity, cause)
        except TimeoutError:
            return False
        except HeldError:
            pass  # Then the agent is not offline.
        except ClawholdError as error:
            self._log.warning("the owner cannot be told: %s", error)
        return True

    async def _send(self, store: Store, identity: Identity, cause: SetupError) -> None:
        home, pace = self._agent.home, self._agent.pace
        phrases = Phrasebook(store.settings.value.language or store.profile.value.locale)
        heading = phrases.say("service.cannot_start", flag=service_flag(self._service))
        text = frames.text_fragment(f"{heading}\n{error_block(cause)}")
        async with open_session(identity.server) as session:
            account = Account(session, identity, store.save_identity, pace, self._log)
            installation = installation_id(identity.install_id, home.place)
            link = Link(
                session, account, pace, self._log, installation=installation, reliable=False
            )
            sender = _Sender(link, frames.message(identity.owner_chat, self._id, [text]))
            jobs = link.run_as_second_device(sender), account.keep_fresh()
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)


class _Sender:
    """Sends one frame on each connection, and leaves once the hub's answer is final."""

    def __init__(self, link: Link, frame: Json) -> None:
        self._link = link
        self._frame = frame

    def on_connected(self) -> None:
        self._link.send(self._frame)

    def on_frame(self, frame: frames.Frame) -> None:
        if frame.trace_id == self._frame["trace_id"] and not frame.payload.get("retryable"):
            self._link.leave()

    async def flush(self) -> None:
        """Nothing is stored."""
