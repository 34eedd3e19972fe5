"""Setting off what is due: each due time at most once, and never a pile of them."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from clawhold.bridge.plugin import (
    Alarm,
    Job,
    Outcome,
    OwnerLine,
    Tasks,
    Threads,
    reread_machines_zone,
)
from clawhold.features.schedules.timetable import next_time, replanned
from clawhold.link.link import Link
from clawhold.protocol.outgoing import code_span, tidied
from clawhold.protocol.quoting import quoted
from clawhold.store.inbox import Origin
from clawhold.store.schedules import Schedule
from clawhold.store.store import Store
from clawhold.store.threads import ThreadKind, ThreadRecord

_LATE_AFTER = 120
_FAILURES_TO_PAUSE = 3
_MOST_QUEUED = 10
"""The others stay due, so that the owner's own messages still find room in the queue."""
_AT_A_TIME = 20
_LOOK_AGAIN = 30
_TITLE_KEPT = 240


class Dispatcher:
    """One alarm serves all schedules, so their number costs nothing at rest."""

    def __init__(
        self, line: OwnerLine, store: Store, threads: Threads, tasks: Tasks, link: Link, room: int
    ) -> None:
        """`room` is how many messages may wait in a queue."""
        self.now = link.time_of_day
        self.threads = threads
        self._line, self._store, self._schedules = line, store, store.schedules
        self._tasks, self._link, self._room = tasks, link, room
        self._alarm = Alarm(tasks, self.dispatch, self.now)

    def replan(self) -> None:
        """Follow the clock and the time zone as they are now."""
        reread_machines_zone()
        now, zone = self.now(), self._line.zone
        with self._store.transaction():
            for each in self._schedules.soonest():
                cron, due = each.plan.cron, each.due
                if cron and due and (new := replanned(cron, due, now, zone)) != due:
                    self._schedules.save(each._replace(due=new))

    def bind_to_present_folder(self) -> list[Schedule]:
        """Returns those that had none: from an earlier release, or from the command line."""
        folder = self.threads.place_for("").workdir
        loose = [s for s in self._schedules.soonest() if not (s.plan.folder or s.plan.is_reminder)]
        for each in loose:
            self._schedules.save(each._replace(plan=replace(each.plan, folder=folder)))
        return loose

    def dispatch(self) -> None:
        """A schedule moves on in the transaction that stores its job, so no kill doubles it.

        Offline, all stay due. So nothing piles up, and the hub's clock has checked this one's.
        """
        if not self._link.online.is_set():
            return
        now, queued = self.now(), self.threads.requests(Origin.SCHEDULE)
        limit, waiting = self._room, self.threads.waiting
        room = max(0, min(_MOST_QUEUED - len(queued), limit - waiting))
        reminders = self._schedules.due(now, reminders=True, most=_AT_A_TIME)
        turns = self._schedules.due(now, reminders=False, most=room + 1)
        busy = {job.request.source for job in queued if job.request}
        with self._store.transaction():
            for schedule in [*reminders, *turns[:room]]:
                self._move_on(schedule, now)
            self._remind(reminders, now)
            for schedule in turns[:room]:
                if str(schedule.id) not in busy:
                    self._set_off(schedule, now)
        if reminders:
            self._tasks.spawn(self._store.flush())
        moments = [self._schedules.first_due_after(now)]
        if len(reminders) == _AT_A_TIME or turns[room:]:
            moments.append(now if room or len(reminders) == _AT_A_TIME else now + _LOOK_AGAIN)
        if moment := min(filter(None, moments), default=None):
            self._alarm.set(moment)
        else:
            self._alarm.cancel()

    def withdraw(self, schedule: Schedule) -> None:
        """Take back the run of a removed schedule, if it still waits."""
        for job in self.threads.requests(Origin.SCHEDULE):
            if job.request and job.request.source == str(schedule.id):
                self.threads.drop_request(job)

    def last_runs_waiting(self) -> list[Job]:
        """The queued runs whose schedule is gone, as a single one is once it has come due."""
        return [
            job
            for job in self.threads.requests(Origin.SCHEDULE)
            if job.has_not_begun and not job.messages and not self._schedule_of(job)
        ]

    def note_wait(self, job: Job) -> None:
        """A run that was queued in time can still be late, as behind a usage limit."""
        assert job.request
        phrases = self._line.phrases
        if (waited := self._link.hub_time() - job.request.sent_at / 1000) > _LATE_AFTER:
            job.heading += " " + phrases.say("schedule.waited", time=phrases.duration(waited))

    def count_outcome(self, job: Job) -> None:
        schedule = self._schedule_of(job)
        if not schedule or job.outcome not in (Outcome.ANSWERED, Outcome.FAILED):
            return
        failures = schedule.plan.failures + 1 if job.outcome is Outcome.FAILED else 0
        schedule = schedule._replace(plan=replace(schedule.plan, failures=failures))
        with self._store.transaction():
            if failures >= _FAILURES_TO_PAUSE:
                schedule = schedule._replace(due=None)
                self.withdraw(schedule)
                name = code_span(schedule.plan.text, 60)
                self._line.tell("schedule.paused", name=name, count=failures)
            self._schedules.save(schedule)

    def _schedule_of(self, job: Job) -> Schedule | None:
        return self._schedules.find(int(job.request.source)) if job.request else None

    def _move_on(self, schedule: Schedule, now: float) -> None:
        """Counting from now, all the times that were missed make one run."""
        cron = schedule.plan.cron
        if due := cron and next_time(cron, now, self._line.zone):
            self._schedules.save(schedule._replace(due=due))
        else:
            self._schedules.remove(schedule)

    def _remind(self, reminders: Sequence[Schedule], now: float) -> None:
        """Those that were missed come as one message."""
        say, when = self._line.phrase, self._line.when
        missed = [each for each in reminders if self._lateness(each, now)]
        if len(missed) > 1:
            lines = [f"**{when(each.due or now)}**\n{tidied(each.plan.text)}" for each in missed]
            self._line.say("\n\n".join([say("schedule.missed", count=len(missed)), *lines]))
        for each in reminders:
            if each not in missed or len(missed) == 1:
                heading = say("schedule.reminder") + self._lateness(each, now)
                self._line.say(f"{heading}\n\n{tidied(each.plan.text)}")

    def _set_off(self, schedule: Schedule, now: float) -> None:
        plan, late = schedule.plan, self._lateness(schedule, now)
        heading = self._line.phrase("schedule.turn", name=code_span(plan.text, 60)) + late
        text = f"{plan.text}\n\n{late.strip()}".strip()
        host, folder, _ = self.threads.place_for(plan.folder)
        record = ThreadRecord(
            *(ThreadKind.RUN, plan.text[:_TITLE_KEPT], host, folder, time.time()),
            schedule=schedule.id,
            model=plan.model,
            check=plan.check,
        )
        place = self.threads.place(self.threads.open(record))
        if plan.last_result:
            last = quoted({"text": plan.last_result})
            self._store.tell_next_turn(f"This schedule's last result was: {last}", place.thread)
        self.threads.request(Origin.SCHEDULE, text, place, heading=heading, source=str(schedule.id))

    def _lateness(self, schedule: Schedule, now: float) -> str:
        if not schedule.due or now - schedule.due <= _LATE_AFTER:
            return ""
        return " " + self._line.phrase("schedule.late", when=self._line.when(schedule.due))
