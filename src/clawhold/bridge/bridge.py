"""One agent at work: each frame to its handler, from the first connect to a clean shutdown."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Iterable
from typing import NoReturn

from clawhold.bridge.chats import Chats
from clawhold.bridge.feature import Feature
from clawhold.bridge.guests import scratch
from clawhold.bridge.intake import Intake
from clawhold.bridge.losses import Losses
from clawhold.bridge.services import Services
from clawhold.bridge.status import greeting
from clawhold.bridge.tasks import log_fault
from clawhold.bridge.turn import attachments
from clawhold.errors import StoreError
from clawhold.lenient import as_text
from clawhold.protocol import frames
from clawhold.protocol.frames import Frame
from clawhold.store.facts import LastRun

_DAY = 86400
_CHECK_MARK = "✅"


class Bridge:
    """Listens to the link, and owns all of an agent's tasks while `run` lasts."""

    def __init__(self, services: Services, features: Iterable[type[Feature]]) -> None:
        self.services = services
        self.chats = Chats(services)
        for feature in features:
            services.features.add(feature(services, self.chats))
        self._intake = Intake(services, self.chats)
        self._losses = Losses(services)
        self._cannot_store = False
        services.outbox.on_given_up = self._losses.reply_given_up
        services.outbox.on_reset_confirmed = lambda: services.tasks.spawn(
            self._react_to_confirmed_resets()
        )

    async def recover(self) -> None:
        for feature in self.services.features:
            await feature.recover()

    async def run(self) -> NoReturn:
        """Hold the connection until cancelled, or until something fails that no retry can mend."""
        services, tasks = self.services, self.services.tasks
        self._is_logged_out = tasks.spawn(services.hosts.warn_if_logged_out())
        connection = tasks.spawn(services.link.run(self))
        try:
            tasks.spawn(services.account.keep_fresh())
            if services.host.mounts_tools:
                services.toolbox.listener.open()
            self._prune()
            scratch.remove_left_over(services.folder)
            self.chats.recover()
            for feature in services.features:
                feature.start()
            await tasks.until_crash()
        finally:
            await self._shut_down(connection)

    def on_connected(self) -> None:
        services = self.services
        try:
            services.store.last_run.set(LastRun(services.host.stoppable, services.link.is_reliable))
        except StoreError as error:
            self._go_down(error, None)
            return
        services.gate.on_connected()
        services.outbox.on_connected()
        for feature in services.features:
            feature.on_connected()
        # Changes to these are never replayed.
        services.lookups.drop_cache()
        services.lookups.profile.start()
        if services.options.groups:
            services.lookups.groups.start()
            services.tasks.spawn(self._react_to_confirmed_resets())
        if not services.store.greeted.value:
            services.tasks.spawn(self._greet())

    def on_frame(self, frame: Frame) -> None:
        try:
            if not self._cannot_store:
                self._dispatch(frame)
            elif not self.services.link.is_reliable:
                self._losses.frame_not_stored(frame)
        except StoreError as error:
            self._go_down(error, frame)
        except Exception as error:
            # It still counts as delivered, or the hub would send it again for ever.
            log_fault(self.services.log, "a frame", error)
            self._losses.frame_not_handled(frame)

    async def flush(self) -> None:
        await self.services.store.flush()

    def _go_down(self, error: StoreError, frame: Frame | None) -> None:
        self._cannot_store = True
        if self.services.link.is_reliable:
            self.services.link.leave()  # At once, so that this frame is never acknowledged.
        else:
            self._losses.frame_not_stored(frame)
        self.services.tasks.crash(error)

    def _dispatch(self, frame: Frame) -> None:
        services = self.services
        match frame.event:
            case "message.ack":
                services.outbox.on_ack(frame)
            case "message.error":
                services.outbox.on_error(frame, services.me.owner_chat)
            case "message.recall":
                self._intake.recall(frame)
            case "history.truncated":
                self._losses.history_truncated(frame)
            case "pong":  # The heartbeat wakes the bridge anyway.
                services.tasks.look_at_clock()
            case "replay.done":
                services.tasks.look_at_clock()
                services.gate.on_replay_done()
            case "chat.metadata.invalidated":
                services.lookups.drop_cache()
                scope = frame.payload.get("scope")
                if frame.chat_id == services.me.owner_chat:
                    services.lookups.profile.start()
                elif not scope or "behavior" in str(scope):
                    # A group's members can cause these at will, so no turn waits for this one.
                    services.lookups.profile.start_in_background()
            case "notify.signal":
                self._on_signal(frame.payload.get("type"), as_text(frame.payload.get("entity_id")))
            case _ if not services.features.take_frame(frame):
                self._intake.take(frame)

    def _on_signal(self, kind: object, entity_id: str) -> None:
        """Each of these is harmless when repeated, so signals need no handled set."""
        services = self.services
        if kind == "agent.config.changed" and services.options.groups:
            services.lookups.groups.start()
        elif kind == "conversation.dissolved" and entity_id != services.me.owner_chat:
            services.log.info("%r was dissolved", entity_id)
            self.chats.dissolve(entity_id)
        elif str(kind).startswith("conversation."):
            services.outbox.saw_life(entity_id)
        if kind in (
            "user.profile_updated",
            "friend.profile_updated",
            "conversation.member_added",
        ):
            services.lookups.drop_cache()

    async def _greet(self) -> None:
        services, store = self.services, self.services.store
        await services.lookups.profile.fresh()
        text = greeting(services, is_logged_out=await self._is_logged_out)
        # The outbox repeats it under one id until the ack, so there is exactly one.
        with store.transaction():
            if not store.greeted.value:
                store.greeted.set(True)
                services.outbox.post(services.me.owner_chat, text)

    async def _react_to_confirmed_resets(self) -> None:
        """React to each group `/new` whose confirmation the hub has accepted."""
        services = self.services
        await services.lookups.groups.fresh()
        for reset in services.store.unsent.confirmed_resets():
            reaction = frames.reaction(reset.chat_id, reset.message_id, _CHECK_MARK)
            is_muted = services.lookups.group_settings(reset.chat_id).muted
            if is_muted or services.link.send(reaction):
                services.store.unsent.remove_reset(reset)

    def _prune(self) -> None:
        self.services.store.prune(time.time())
        attachments.prune(self.services.folder / "attachments")
        self.services.tasks.later(_DAY, self._prune)

    async def _shut_down(self, connection: asyncio.Task[None]) -> None:
        """What does not fit into these few seconds is in the store, for the next start."""
        services = self.services
        try:
            await _at_most(2.5, self.chats.shut_down())
            if services.link.online.is_set():
                await _at_most(0.7, services.outbox.is_empty.wait())
            await _at_most(3, self._losses.until_quiet())
            services.link.leave()
            if services.link.is_open:
                await asyncio.wait([connection], timeout=0.7)
        finally:
            await services.toolbox.listener.close()
            await services.tasks.close()
            for feature in services.features:
                feature.close()


async def _at_most(seconds: float, work: Awaitable[object]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await work
