"""The owner chat: where each message goes, and the platform's own commands."""

import asyncio
from collections.abc import Sequence

from clawhold.bridge.asking.reply import Reply
from clawhold.bridge.folders import show_folder
from clawhold.bridge.owner.commands import CommandTable
from clawhold.bridge.owner.meanwhile import tell_main_thread
from clawhold.bridge.owner.spoken_answers import SpokenAnswers
from clawhold.bridge.owner.stopping import Stopping
from clawhold.bridge.owner.worker import OwnerWorker
from clawhold.bridge.places.threads import Thread, Threads
from clawhold.bridge.plugin import ChatCommand, Timing, state_of
from clawhold.bridge.queue.job import Job, Stop
from clawhold.bridge.turn import gathering
from clawhold.commands.recognition import bare_text
from clawhold.lenient import Json
from clawhold.protocol.messages import Message
from clawhold.store.inbox import NEW, Entry, Item, State
from clawhold.store.sessions import Place
from clawhold.store.threads import ThreadKind
from clawhold.store.unsent import Ordering


class OwnerChat:
    """Takes the owner's messages. Nothing here waits but a queued command."""

    def __init__(self, threads: Threads, worker: OwnerWorker, commands: CommandTable) -> None:
        self.threads = threads
        self._worker = worker
        self._commands = commands
        maker = self._maker = worker.maker
        self._store, self._settings, self._pause = maker.store, maker.settings, maker.pause
        self._questions, self._line = maker.questions, maker.questions.line
        self._spoken = SpokenAnswers(
            self._questions, maker.hearing, maker.downloads, self._store, maker.tasks, self._admit
        )
        commands.platforms = (
            ChatCommand("/stop", Timing.AT_ONCE, self._stop),
            ChatCommand("/status", Timing.AT_ONCE, self._status),
            ChatCommand(NEW, Timing.QUEUED, self._new, changes_folder=True),
            ChatCommand("/help", Timing.QUEUED, self._help),
        )
        self._stopping = Stopping(
            threads, self._settings.hosts, self._line, maker.tasks, maker.features
        )
        self._line.outbox.on_unknown_to_model = self._tell_model
        threads.on_ended = self._forget
        self._pause.on_change = self._follow_pause

    def take(self, message: Message) -> None:
        """In the transaction that records it as handled."""
        me = self._maker.lookups.me
        self.threads.end_forgotten()
        place = self.threads.place(self.threads.quoted_by(message))
        command = self._commands.find(message, place)
        self._maker.log.info("owner chat: received %s", command.word if command else "message")
        only_looks = bool(command and command.timing is Timing.AT_ONCE and command.word != "/stop")
        text = bare_text(message, me)[1]
        if not self._spoken.may_answer(message) and self._questions.take(
            message, text, place.thread, is_command=bool(command), only_looks=only_looks
        ):
            return
        if not command or command.timing is Timing.AS_TURN:
            self._accept(message, place, None)
        elif command.timing is Timing.QUEUED:
            self._accept(
                message, place if command.writes_files else self._settings.place, command.word
            )
        elif rest := self._commands.run_at_once(command, message, place):
            self._store.after_commit(lambda: self._maker.tasks.spawn(rest))

    def revise(self, message_id: str, new: Message | None) -> None:
        """Replace or remove a message that has not reached a host."""
        for thread in self.threads:
            if turn := self._worker.turns.get(thread.queue):
                turn.dialogue.steering.recall(message_id)
            thread.queue.revise(message_id, new)

    def recover(self, entry: Entry, items: Sequence[Item], waiting: int) -> None:
        """Queue a job that waited when the bridge last went down, or close one that ran."""
        job = Job(items, entry.place or self._settings.place, entry.command)
        if entry.state is State.RUNNING:
            self._maker.outcomes(job).interrupted()
        elif entry.state is State.STOPPING:
            self._maker.outcomes(job).stopped(waiting)
        else:
            self._enqueue(job)

    def stop(self) -> asyncio.Future[Stop]:
        return self._stopping.stop(None, has_attachment=False)

    @property
    def _is_asking(self) -> bool:
        job = self.threads.main.queue.current
        return job is not None and self._questions.is_open_for(job.id)

    @property
    def whereabouts(self) -> str:
        host, folder = (
            self._settings.hosts.current.name,
            show_folder(self.threads.folder(self._settings.place)),
        )
        return self._line.phrase("status.where", host=host, folder=folder)

    def _accept(self, message: Message, place: Place, command: str | None) -> None:
        if self.threads.waiting >= (most := self._maker.limits.waiting):
            self._maker.log.warning("owner chat: refused a message (queue.full)")
            self._line.say(self._line.phrase("queue.full", count=most), Ordering.AT_ONCE)
        else:
            job = self.threads.add(message, place, command)
            self._store.after_commit(lambda: self._spoken.admit(job))
        if command in (None, NEW):
            self._pause.lift()

    def _enqueue(self, job: Job) -> None:
        queue = self.threads.of(job.place).queue
        job.holds_command = any(self._commands.find(each, job.place) for each in job.messages)
        if self._settings.hosts.current.gathers_attachments and gathering.join(job, queue):
            return
        queue.accept(job)
        if turn := self._worker.turns.get(queue):
            turn.offer_follow_ups()

    def _admit(self, job: Job) -> None:
        """Queue a new job, and mark one that must wait. Unlike an hourglass, this stays true."""
        self._enqueue(job)
        queue = self.threads.of(job.place).queue
        if job in queue.jobs[1:] and queue.current not in (None, job):
            self._line.outbox.react(job.chat_id, job.id, "📥")

    def _follow_pause(self) -> None:
        for thread in self.threads:
            thread.queue.hold(self._pause.holds(self.threads.host_of(thread.record)))

    def _stop(self, reply: Reply) -> None:
        assert reply.message
        phrases, has_attachment = reply.phrases, bool(reply.message.attachments)
        aimed_at = self.threads.of(reply.place) if reply.message.quote else None
        result = self._stopping.stop(aimed_at, has_attachment=has_attachment)
        if not result.done() or result.result() not in (Stop.IDLE, Stop.IMPOSSIBLE):
            return
        text = phrases.cannot_stop()
        if result.result() is Stop.IDLE:
            remarks = (feature.remark_on_idle_stop() for feature in self._maker.features)
            text = " ".join(filter(None, [phrases.nothing_running(), *remarks]))
        self._line.say(
            phrases.without_attachment(text) if has_attachment else text, Ordering.AT_ONCE
        )

    def _status(self, reply: Reply) -> None:
        phrases, pause, main = reply.phrases, self._pause, self.threads.main
        lines = [line for feature in self._maker.features for line in feature.status_lines()]
        lines.insert(0, self.whereabouts)
        if pause.holds(self._settings.hosts.current.name):
            key = pause.status_key
            lines.insert(0, phrases.say(key, when=pause.until and self._line.when(pause.until)))
        turn = self._worker.turns.get(main.queue)
        allows_all = bool(turn and turn.job.is_active and turn.dialogue.approvals.grants.allows_all)
        lines += self._settings.status_lines(
            phrases, self.threads.session(self._settings.place), allows_all=allows_all
        )
        status = phrases.status(
            running_for=main.queue.running_for,
            waiting=main.queue.waiting,
            resumes=self._will_resume(),
            tier=tier(is_stoppable=self._settings.hosts.configured.stoppable),
            asking=self._is_asking,
            settings=lines,
            others=self._other_threads(),
        )
        self._line.say(status, Ordering.AT_ONCE)

    def _other_threads(self) -> list[str]:
        """A line for each that has a job, and one for the rest."""
        others = self.threads.others
        lines = [
            f"{self.threads.label(thread)} · {state_of(thread, self._questions)}"
            for thread in others
            if thread.queue.current
        ]
        idle = len(others) - len(lines)
        return [*lines, *([self._line.phrase("thread.idle_ones", count=idle)] if idle else [])]

    def _tell_model(self, chat_id: str, content: str | Sequence[Json]) -> None:
        if chat_id == self._line.chat_id:
            tell_main_thread(self._store, content)

    def _forget(self, thread: Thread) -> None:
        host, patience = self.threads.place(thread).host, self._maker.limits.winding_up
        self._maker.tasks.spawn(self._settings.hosts.forget(thread.id, patience, host))

    def _will_resume(self) -> bool:
        """Whether a message sent now would find a session."""
        main = self.threads.main
        for job in reversed(main.queue.jobs):
            if job.command in (None, NEW):
                return job.command is None
        has_transcript = bool(self._store.sessions.transcript(self._line.chat_id))
        remembers = self._settings.hosts.current.remembers
        return bool(self.threads.session(self._settings.place).id) or (
            has_transcript and not remembers
        )

    async def _new(self, reply: Reply) -> None:
        settings, phrases, chat_id = self._settings, reply.phrases, self._line.chat_id
        parts = [phrases.new_conversation()]
        if not await settings.hosts.forget(chat_id, self._maker.limits.winding_up):
            parts.append(phrases.say("new.not_forgotten", host=settings.hosts.current.name))
        with self._store.transaction():
            lost, workdir = settings.workdir, self._maker.options.workdir
            if not lost.is_dir() and workdir.is_dir():
                settings.enter(workdir)
                names = {"lost": show_folder(lost), "folder": settings.folder_name(workdir)}
                parts.append(phrases.say("obstacle.left_project", **names))
            self._store.sessions.start_anew(chat_id, settings.place)
            for thread in self.threads.others:
                self._store.sessions.end_approvals(thread.id)
            # A scheduled run that is over is nothing that the owner thinks of as going on.
            living = [
                t for t in self.threads.others if t.kind is not ThreadKind.RUN or t.queue.jobs
            ]
            if labels := ", ".join(map(self.threads.label, living)):
                parts.append(phrases.say("thread.live_on", labels=labels))
            reply.say(" ".join(parts))

    def _help(self, reply: Reply) -> None:
        phrases, settings = reply.phrases, self._settings
        text = phrases.help(
            settings.help_lines(phrases),
            stoppable=settings.hosts.current.stoppable,
            hints=list(filter(None, [settings.steering_hint(phrases)])),
            host_commands=self._commands.words_in(reply.place),
            own_commands={each.word: each.own_help for each in self._commands.authors},
        )
        reply.say(text)


def tier(*, is_stoppable: bool) -> str:
    """The tiers above L1 are not public, so no more is ever claimed."""
    return "L1" if is_stoppable else "L0"
