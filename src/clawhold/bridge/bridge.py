"""One agent at work: its parts, each frame to its handler, and a clean shutdown."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import NoReturn

from clawhold.bridge.asking.questions import Questions
from clawhold.bridge.awake import Awake
from clawhold.bridge.guests import scratch
from clawhold.bridge.guests.caps import GuestCaps
from clawhold.bridge.guests.chats import GuestChats
from clawhold.bridge.guests.worker import GuestWorker
from clawhold.bridge.intake import Intake
from clawhold.bridge.lookups import Latch, Lookups
from clawhold.bridge.options import Limits, Options
from clawhold.bridge.owner.chat import OwnerChat
from clawhold.bridge.owner.commands import CommandTable
from clawhold.bridge.owner.turn_maker import TurnMaker
from clawhold.bridge.owner.worker import OwnerWorker
from clawhold.bridge.places.host_choice import HostChoice
from clawhold.bridge.places.renamed import follow_renamed
from clawhold.bridge.places.room import Room
from clawhold.bridge.places.sessions import OwnerSessions
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.places.threads import Threads
from clawhold.bridge.places.usage_pause import UsagePause
from clawhold.bridge.plugin import Feature, MakeFeatures
from clawhold.bridge.queue.gate import Gate
from clawhold.bridge.queue.queue import Queue
from clawhold.bridge.sending import handing_over
from clawhold.bridge.sending.line import OwnerLine, locale_of
from clawhold.bridge.sending.long_texts import LongTexts
from clawhold.bridge.sending.losses import Losses
from clawhold.bridge.sending.outbox import Outbox
from clawhold.bridge.sending.uploads import Uploads
from clawhold.bridge.speech.hearing import Hearing
from clawhold.bridge.tasks import Tasks, log_fault
from clawhold.bridge.turn import attachments
from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import StoreError, SupersededError
from clawhold.lenient import as_text
from clawhold.link.link import Link
from clawhold.protocol.frames import Frame
from clawhold.store.facts import LastRun
from clawhold.store.store import Store

_DAY = 86400
_CHANGES_OF_PEOPLE = ("user.profile_updated", "friend.profile_updated", "conversation.member_added")


class Bridge:
    """Builds the parts, listens to the link, and owns all of an agent's tasks while `run` lasts."""

    def __init__(
        self,
        link: Link,
        store: Store,
        hosts: HostChoice,
        options: Options,
        limits: Limits,
        *,
        state: Path,
        private: Sequence[Path],
        make_features: MakeFeatures,
        log: logging.Logger,
    ) -> None:
        """`state` is the agent's own folder. No file is sent from the `private` ones."""
        self.link, self.store, self.options, self.limits = link, store, options, limits
        self._state, self._log, self._cannot_store = state, log, False
        account, pace, chat_id = link.account, link.pace, link.account.identity.owner_chat
        tasks = self.tasks = Tasks()
        awake, locale = Awake(tasks), functools.partial(locale_of, store, options)
        long_texts = LongTexts(account, state, limits, lambda: Phrasebook(locale()))
        outbox = self._outbox = Outbox(store, link, long_texts, tasks, pace, log)
        line = self.line = OwnerLine(chat_id, outbox, locale, options.timezone)
        uploads = self.uploads = Uploads(account, private)
        self._hearing = Hearing(options, limits, line, tasks)
        lookups = self._lookups = Lookups(account, store, tasks, pace, log, link.hub_time)
        gate = self._gate = Gate(Latch(tasks, pace.fetch_within), lookups.profile)
        questions = self.questions = Questions(line)
        settings = self.settings = ChatSettings(store, options, hosts)
        pause = self.pause = UsagePause(store, tasks)
        self.sessions = OwnerSessions(chat_id, store, settings, limits.winding_up)
        self.features: list[Feature] = []

        room = Room(options.parallel_turns)

        def new_queue(host: str) -> Queue:
            (queue := Queue(worker, tasks, gate)).hold(pause.holds(host))
            return queue

        threads = Threads(line, store, settings, new_queue, link.hub_time)
        commands = CommandTable(
            self.features, settings, threads, questions, store, lookups, options.question_timeout
        )
        self._maker = TurnMaker(
            store=store, tasks=tasks, options=options, limits=limits, lookups=lookups,
            questions=questions, uploads=uploads, settings=settings, threads=threads, pause=pause,
            features=self.features, state=state, log=log, hearing=self._hearing,
        )  # fmt: skip
        worker = OwnerWorker(self._maker, commands, room, awake)
        self.owner = OwnerChat(threads, worker, commands)
        guest_worker = GuestWorker(
            caps=GuestCaps(store, limits, tasks), tasks=tasks, options=options, lookups=lookups,
            line=line, uploads=uploads, settings=settings, awake=awake, state=state, log=log,
        )  # fmt: skip
        self.guests = GuestChats(guest_worker, gate)
        self.features += make_features(
            store=store, tasks=tasks, options=options, limits=limits, link=link, lookups=lookups,
            questions=questions, uploads=uploads, settings=settings, sessions=self.sessions,
            threads=threads, room=room, pause=pause, awake=awake, state=state, log=log,
            find_command=commands.find, admit=gate.admit,
        )  # fmt: skip
        self._intake = Intake(self.owner, self.guests, store, lookups, questions, options, log)
        losses = self._losses = Losses(line, link, lookups, store, tasks)
        outbox.on_given_up = losses.reply_given_up
        outbox.on_reset_confirmed = lambda: tasks.spawn(self.guests.react_to_confirmed_resets())

    @property
    def queues(self) -> list[Queue]:
        return [*(thread.queue for thread in self.owner.threads), *self.guests.queues]

    @property
    def is_idle(self) -> bool:
        """Whether a restart now would cut nothing short. What waits is in the store."""
        has_work = any(feature.has_work() for feature in self.features)
        return not (has_work or self.questions.open or any(queue.task for queue in self.queues))

    async def recover(self) -> None:
        follow_renamed(self.line.chat_id, self.store, self.options)
        for feature in self.features:
            await feature.recover()

    async def run(self) -> NoReturn:
        """Hold the connection until cancelled, or until something fails that no retry can mend."""
        self._is_logged_out = self.tasks.spawn(self.settings.hosts.warn_if_logged_out())
        connection = self.tasks.spawn(self.link.run(self))
        try:
            self.tasks.spawn(self.link.account.keep_fresh())
            self._prune()
            scratch.remove_left_over(self._state)
            self._intake.recover()
            # Only now: the note about a turn that was cut short belongs to the session it ran in.
            self.sessions.bring_into_use()
            for feature in self.features:
                feature.start()
            await self.tasks.until_crash()
        finally:
            await self._shut_down(connection)

    def on_connected(self) -> None:
        try:
            is_stoppable = self.settings.hosts.current.stoppable
            self.store.last_run.set(LastRun(is_stoppable, self.link.is_reliable))
            self._gate.on_connected()
            self._outbox.on_connected()
            for feature in self.features:
                feature.on_connected()
        except StoreError as error:
            self._go_down(error)
            return
        # Changes to these are never replayed.
        self._lookups.drop_cache()
        self._lookups.profile.start()
        if self.options.groups:
            self._lookups.groups.start()
            self.tasks.spawn(self.guests.react_to_confirmed_resets())
        if not self.store.greeted.value:
            self.tasks.spawn(self._greet())

    def on_frame(self, frame: Frame) -> None:
        try:
            if not self._cannot_store:
                self._dispatch(frame)
        except StoreError as error:
            self._go_down(error)
        except Exception as error:
            # It still counts as delivered, or the hub would send it again for ever.
            log_fault(self._log, "a frame", error)
            self._losses.not_handled(frame)
        if self._cannot_store and not self.link.is_reliable:
            self._losses.not_stored(self._intake.read(frame))

    async def flush(self) -> None:
        await self.store.flush()

    def _go_down(self, error: StoreError) -> None:
        self._cannot_store = True
        if self.link.is_reliable:
            self.link.leave()  # At once, so that this frame is never acknowledged.
        self.tasks.crash(error)

    def _dispatch(self, frame: Frame) -> None:
        match frame.event:
            case "message.ack":
                self._outbox.on_ack(frame)
            case "message.error":
                self._outbox.on_error(frame, self.line.chat_id)
            case "message.recall":
                self._intake.recall(frame)
            case "history.truncated":
                self._losses.history_truncated(frame)
            case "pong":  # The heartbeat wakes the bridge anyway.
                self.tasks.look_at_clock()
            case "replay.done":
                self.tasks.look_at_clock()
                self._gate.on_replay_done()
            case "chat.metadata.invalidated":
                self._lookups.drop_cache()
                scope = frame.payload.get("scope")
                if frame.chat_id == self.line.chat_id:
                    self._lookups.profile.start()
                elif not scope or "behavior" in str(scope):
                    # A group's members can cause these at will, so no turn waits for this one.
                    self._lookups.profile.start_in_background()
            case "notify.signal":
                self._on_signal(*(as_text(frame.payload.get(key)) for key in ("type", "entity_id")))
            case _ if not any(feature.take_frame(frame) for feature in self.features):
                self._intake.take(frame)

    def _on_signal(self, kind: str, entity_id: str) -> None:
        """Each of these is harmless when repeated, so signals need no handled set."""
        if kind == "agent.config.changed" and self.options.groups:
            self._lookups.groups.start()
        elif kind == "conversation.dissolved" and entity_id != self.line.chat_id:
            self._log.info("%r was dissolved", entity_id)
            self.guests.dissolve(entity_id)
        elif kind.startswith("conversation."):
            self._outbox.saw_life(entity_id)
        if kind in _CHANGES_OF_PEOPLE:
            self._lookups.drop_cache()

    async def _greet(self) -> None:
        await self._lookups.profile.fresh()
        key = "greeting.logged_out" if await self._is_logged_out else "greeting.first"
        greeting = self.line.phrase(key, host=self.settings.hosts.current.name)
        # The outbox repeats it under one id until the ack, so there is exactly one.
        with self.store.transaction():
            if not self.store.greeted.value:
                self.store.greeted.set(True)
                self.line.say(f"{greeting} ({self.owner.whereabouts})", for_model="")

    def _prune(self) -> None:
        self.store.prune(time.time())
        attachments.prune(self._state / "attachments")
        self.tasks.later(_DAY, self._prune)

    async def _shut_down(self, connection: asyncio.Task[None]) -> None:
        """What does not fit into these few seconds is in the store, for the next start."""
        try:
            self._gate.close()
            for queue in self.queues:
                queue.close()
            if working := [queue.task for queue in self.queues if queue.task]:
                await asyncio.wait(working, timeout=2.5)
            if isinstance(self.tasks.error, SupersededError):
                handing_over.drop_what_waits(self.store, self.line)
                await handing_over.send_the_rest(self.link, self.line, self.tasks)
            elif self.link.online.is_set():
                await _at_most(0.7, self._outbox.is_empty.wait())
            await _at_most(3, self._losses.until_quiet())
            self.link.leave()
            if self.link.is_open:
                await asyncio.wait([connection], timeout=0.7)
        finally:
            await self._maker.close()
            await self.tasks.close()
            for feature in self.features:
                feature.close()
            await self._hearing.close()


async def _at_most(seconds: float, work: Awaitable[object]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await work
