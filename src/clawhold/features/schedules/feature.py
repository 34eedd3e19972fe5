"""Schedules as the model, the owner and the command line reach them."""

import functools
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from clawhold.bridge.plugin import (
    Feature,
    Job,
    OwnerLine,
    OwnerTurn,
    show_folder,
    tool,
)
from clawhold.errors import ToolError
from clawhold.features.schedules import orders
from clawhold.features.schedules.dispatch import Dispatcher
from clawhold.features.schedules.timetable import read_request
from clawhold.features.schedules.wording import in_words
from clawhold.features.task_list import Ongoing
from clawhold.hosts.asking import Action
from clawhold.hosts.host import Turn
from clawhold.lenient import Json
from clawhold.protocol.clipping import clipped
from clawhold.protocol.outgoing import code_span
from clawhold.protocol.quoting import quoted
from clawhold.store.inbox import Origin
from clawhold.store.schedules import Plan, Schedule
from clawhold.store.store import Store

_PAGE = 30


class Scheduling(Feature):
    """A schedule outlasts the turn that made it, so the bridge itself tells the owner of each."""

    def __init__(self, line: OwnerLine, store: Store, dispatcher: Dispatcher) -> None:
        self._line = line
        self._store = store
        self._dispatcher = dispatcher
        self._schedules = store.schedules

    def start(self) -> None:
        with self._store.transaction():
            if count := len(self._dispatcher.bind_to_present_folder()):
                folder = show_folder(Path(self._dispatcher.threads.place_for("").workdir))
                self._line.tell("schedule.bound", count=count, folder=folder)

    def on_connected(self) -> None:
        if self._schedules.count():
            self._dispatcher.replan()
        self._dispatcher.dispatch()

    def instructions(self, turn: Turn) -> str:
        if not turn.tools:
            return ""
        return "For a reminder, or for work at a later time, use the clawhold tool schedule."

    def context(self, turn: Turn) -> Sequence[str]:
        if not turn.tools:
            return ()
        zone = self._line.zone
        now = datetime.fromtimestamp(self._dispatcher.now(), zone)
        return [f"It is now {now:%A}, {now.isoformat(timespec='seconds')}, in the zone {zone}."]

    @tool
    async def schedule(
        self,
        turn: OwnerTurn,
        text: str,
        at: str = "",
        cron: str = "",
        reminder: bool = False,
        model: str = "",
        check: str = "",
    ) -> str:
        """Plan a turn for yourself, or a reminder for your owner. It outlasts this conversation.

        text: what you are to do then, complete in itself; or, with reminder, the very words that
        your owner is sent, with no turn. Give either at, an ISO 8601 time for a single run, or
        cron, five fields. Both are in your owner's time zone, unless at names an offset.
        Each run has a fresh conversation. model: another one for it, if your owner wishes. check: a
        shell command that runs first. Exit code 1 skips the run, and with 0 you get its output.
        """
        due, plan = read_request(
            text,
            at,
            cron,
            is_reminder=reminder,
            now=self._dispatcher.now(),
            zone=self._line.zone,
        )
        plan = replace(orders.with_extras(plan, model, check), folder=turn.job.place.workdir)
        detail = f"{plan.text}\n\n{self._times(due, plan)}"
        if plan.model:
            detail += "\n" + self._line.phrase("status.model", model=plan.model)
        action = Action("schedule", detail)
        if plan.check:
            # The command is what the owner must judge. The rest is its comment.
            lines = [*detail.splitlines(), self._line.phrase("schedule.check")]
            script = "\n".join([*(f"# {line}" for line in lines if line), plan.check])
            folder = Path(plan.folder)
            action = Action("run", script, folder=folder, sandbox="outside", runs_later=True)
        # A reminder runs nothing, and the owner, who has just written, is told of it.
        is_expected = plan.is_reminder and turn.job.is_awaited
        if not (is_expected or (decision := await turn.permit(action)).is_granted):
            raise ToolError(decision.reason)
        turn.voice.send_gathered()
        with self._store.transaction():
            self._confirm_added(schedule := orders.add(self._schedules, due, plan))
        await self._store.flush()
        described = quoted(orders.describe(schedule, self._line.zone))
        return f"It is planned, and your owner has been told when: {described}"

    @tool
    async def list_schedules(self, turn: OwnerTurn, page: int = 1) -> str:
        """List the schedules with their ids, soonest first."""
        start = (min(max(page, 1), orders.MOST) - 1) * _PAGE
        schedules = self._schedules.soonest(start + _PAGE + 1)[start:]
        described = (orders.describe(each, self._line.zone) for each in schedules[:_PAGE])
        lines = [quoted(each | {"text": clipped(each["text"], 300)}) for each in described]
        more = ["There are more on the next page."] if schedules[_PAGE:] else []
        return "\n".join([*lines, *more]) or "There are none."

    @tool
    async def remove_schedule(self, turn: OwnerTurn, id: int) -> str:
        """Remove a schedule when your owner asks for it. They are told."""
        turn.voice.send_gathered()
        self._line.say(self._remove(id))
        await self._store.flush()
        return "It is removed."

    async def ongoing(self) -> Sequence[Ongoing]:
        say = self._line.phrase
        due = [
            Ongoing(say("schedule.waits", name=_name_of(job)), functools.partial(self._drop, job))
            for job in self._dispatcher.last_runs_waiting()
        ]
        return due + [
            Ongoing(self._describe(each), functools.partial(self._remove_listed, each))
            for each in self._schedules.soonest(_PAGE + 1)
        ]

    async def answer_order(self, order: Json) -> Json | None:
        if order.get("order") != "schedule":
            return None
        with self._store.transaction():
            schedules = orders.carry_out(order, self._schedules, zone := self._line.zone)
            if "text" in order:
                self._dispatcher.bind_to_present_folder()
                self._confirm_added(schedules[0])
            elif "remove" in order:
                self._dispatcher.withdraw(schedules[0])
        await self._store.flush()
        return {"schedules": [orders.describe(each, zone) for each in schedules]}

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        if job.origin is Origin.SCHEDULE:
            self._dispatcher.note_wait(job)
        return turn

    async def after_turn(self, job: Job) -> None:
        if job.origin is Origin.SCHEDULE:
            self._dispatcher.count_outcome(job)
            self._dispatcher.dispatch()

    async def _drop(self, job: Job) -> str:
        key = "removed" if job in self._dispatcher.last_runs_waiting() else "gone"
        self._dispatcher.threads.drop_request(job)
        return self._line.phrase(f"schedule.{key}", name=_name_of(job))

    async def _remove_listed(self, schedule: Schedule) -> str:
        if self._schedules.find(schedule.id):
            return self._remove(schedule.id)
        return self._line.phrase("schedule.gone", name=code_span(schedule.plan.text, 60))

    def _remove(self, id_: int) -> str:
        with self._store.transaction():
            self._dispatcher.withdraw(schedule := orders.remove(self._schedules, id_))
        return self._line.phrase("schedule.removed", name=code_span(schedule.plan.text, 60))

    def _confirm_added(self, schedule: Schedule) -> None:
        self._line.say(self._line.phrase("schedule.added", line=self._describe(schedule)))
        self._store.after_commit(self._dispatcher.dispatch)

    def _describe(self, schedule: Schedule) -> str:
        return f"{code_span(schedule.plan.text, 60)}: {self._times(schedule.due, schedule.plan)}"

    def _times(self, due: float | None, plan: Plan) -> str:
        phrases = self._line.phrases
        kind = phrases.say("schedule.as_reminder" if plan.is_reminder else "schedule.as_turn")
        if due is None:
            return phrases.say("schedule.is_paused", kind=kind)
        key = "schedule.repeating" if plan.cron else "schedule.once"
        rule = plan.cron and in_words(plan.cron, phrases)
        return phrases.say(key, kind=kind, when=self._line.when(due), rule=rule)


def _name_of(run: Job) -> str:
    return code_span(run.request.text if run.request else "", 60)
