"""Setting off what is due: each due time at most once, and never a pile of them."""

from collections.abc import Sequence

from msgspec.structs import replace

from clawhold.bridge.chats import Chats
from clawhold.bridge.job import Job, Outcome
from clawhold.bridge.local_time import reread_machines_zone
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import Alarm
from clawhold.features.schedules.timetable import next_time, replanned
from clawhold.protocol.outgoing import code_span, tidied
from clawhold.store.inbox import Origin
from clawhold.store.schedules import Schedule

_LATE_AFTER = 120
_FAILURES_TO_PAUSE = 3
_MOST_QUEUED = 10
"""The others stay due, so that the owner's own messages still find room in the queue."""
_AT_A_TIME = 20
_LOOK_AGAIN = 30


class Dispatcher:
    """One alarm serves all schedules, so their number costs nothing at rest."""

    def __init__(self, services: Services, chats: Chats) -> None:
        self._services = services
        self._schedules = services.store.schedules
        self._chats = chats
        self._alarm = Alarm(services.tasks, self.dispatch, services.link.time_of_day)

    def replan(self) -> None:
        """Follow the clock and the time zone as they are now."""
        reread_machines_zone()
        now, zone = self._services.link.time_of_day(), self._services.zone
        with self._services.store.transaction():
            for each in self._schedules.soonest():
                cron, due = each.plan.cron, each.due
                if cron and due and (new := replanned(cron, due, now, zone)) != due:
                    self._schedules.save(each._replace(due=new))

    def dispatch(self) -> None:
        """A schedule moves on in the transaction that stores its job, so no kill doubles it.

        Offline, all stay due. So nothing piles up, and the hub's clock has checked this one's.
        """
        link = self._services.link
        if not link.online.is_set():
            return
        now, queued = link.time_of_day(), self._chats.requests(Origin.SCHEDULE)
        limit, waiting = self._services.limits.waiting, self._chats.waiting(self._owner_chat)
        room = max(0, min(_MOST_QUEUED - len(queued), limit - waiting))
        reminders = self._schedules.due(now, reminders=True, most=_AT_A_TIME)
        turns = self._schedules.due(now, reminders=False, most=room + 1)
        busy = {job.request.source for job in queued if job.request}
        with self._services.store.transaction():
            for schedule in [*reminders, *turns[:room]]:
                self._move_on(schedule, now)
            self._remind(reminders, now)
            for schedule in turns[:room]:
                if str(schedule.id) not in busy:
                    self._set_off(schedule, now)
        if reminders:
            self._services.tasks.spawn(self._services.store.flush())
        moments = [self._schedules.first_due_after(now)]
        if len(reminders) == _AT_A_TIME or turns[room:]:
            moments.append(now if room or len(reminders) == _AT_A_TIME else now + _LOOK_AGAIN)
        if moment := min(filter(None, moments), default=None):
            self._alarm.set(moment)
        else:
            self._alarm.cancel()

    def withdraw(self, schedule: Schedule) -> None:
        """Take back the run of a removed schedule, if it still waits."""
        for job in self._chats.requests(Origin.SCHEDULE):
            if job.request and job.request.source == str(schedule.id):
                self._chats.drop_request(job)

    def last_runs_waiting(self) -> list[Job]:
        """The queued runs whose schedule is gone, as a single one is once it has come due."""
        return [
            job
            for job in self._chats.requests(Origin.SCHEDULE)
            if job.may_be_dropped and not self._schedule_of(job)
        ]

    def note_wait(self, job: Job) -> None:
        """A run that was queued in time can still be late, as behind a usage limit."""
        assert job.request
        phrases = self._services.phrases
        if (waited := self._services.link.hub_time() - job.request.sent_at / 1000) > _LATE_AFTER:
            job.heading += " " + phrases.say("schedule.waited", time=phrases.duration(waited))

    def count_outcome(self, job: Job) -> None:
        schedule = self._schedule_of(job)
        if not schedule or job.outcome not in (Outcome.ANSWERED, Outcome.FAILED):
            return
        services = self._services
        failures = schedule.plan.failures + 1 if job.outcome is Outcome.FAILED else 0
        schedule = schedule._replace(plan=replace(schedule.plan, failures=failures))
        with services.store.transaction():
            if failures >= _FAILURES_TO_PAUSE:
                schedule = schedule._replace(due=None)
                self.withdraw(schedule)
                name = code_span(schedule.plan.text, 60)
                notice = services.phrases.say("schedule.paused", name=name, count=failures)
                services.outbox.post(self._owner_chat, notice)
            self._schedules.save(schedule)

    @property
    def _owner_chat(self) -> str:
        return self._services.me.owner_chat

    def _schedule_of(self, job: Job) -> Schedule | None:
        return self._schedules.find(int(job.request.source)) if job.request else None

    def _move_on(self, schedule: Schedule, now: float) -> None:
        """Counting from now, all the times that were missed make one run."""
        cron = schedule.plan.cron
        if due := cron and next_time(cron, now, self._services.zone):
            self._schedules.save(schedule._replace(due=due))
        else:
            self._schedules.remove(schedule)

    def _remind(self, reminders: Sequence[Schedule], now: float) -> None:
        """Those that were missed come as one message."""
        say, when = self._services.phrases.say, self._services.when
        missed = [each for each in reminders if self._lateness(each, now)]
        if len(missed) > 1:
            lines = [f"**{when(each.due or now)}**\n{tidied(each.plan.text)}" for each in missed]
            self._chats.interject("\n\n".join([say("schedule.missed", count=len(missed)), *lines]))
        for each in reminders:
            if each not in missed or len(missed) == 1:
                heading = say("schedule.reminder") + self._lateness(each, now)
                self._chats.interject(f"{heading}\n\n{tidied(each.plan.text)}")

    def _set_off(self, schedule: Schedule, now: float) -> None:
        plan, late = schedule.plan, self._lateness(schedule, now)
        heading = self._services.phrases.say("schedule.turn", name=code_span(plan.text, 60)) + late
        text = f"{plan.text}\n\n{late.strip()}".strip()
        self._chats.request(Origin.SCHEDULE, text, heading=heading, source=str(schedule.id))

    def _lateness(self, schedule: Schedule, now: float) -> str:
        if not schedule.due or now - schedule.due <= _LATE_AFTER:
            return ""
        services = self._services
        return " " + services.phrases.say("schedule.late", when=services.when(schedule.due))
