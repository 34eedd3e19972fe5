"""What a queue does next, decided without I/O: `step(state, event)` gives a state and its effects.

    WAITING ─→ PREPARING ─→ STARTING ─→ RUNNING
      ↑↓                        └──────────┴─→ CANCELLING
    OFFERED

An entry leaves the queue, from any phase, at the moment that its outcome is decided. It leaves only
once, so of a stop and an answer that race, one wins. One task at a time works for the queue. That
task outlives its entry while the host winds up, and the next one starts when it has ended.
"""

import enum
from dataclasses import dataclass, replace
from typing import NamedTuple


class Phase(enum.Enum):
    """Where a job is on its way."""

    WAITING = enum.auto()
    OFFERED = enum.auto()
    """It was passed to the running turn as a follow-up, and the host has not taken it up yet."""
    PREPARING = enum.auto()
    """It has the task, which waits for the hub, for more photos or for the owner's way out."""
    STARTING = enum.auto()
    """Its command runs, or its turn has begun. No host has seen it."""
    RUNNING = enum.auto()
    CANCELLING = enum.auto()
    """Its turn was told to end, and its processes are not gone yet."""
    OVER = enum.auto()
    """It has left the queue."""


class Kind(enum.Enum):
    """What a job is, as far as the order goes."""

    TURN = enum.auto()
    COMMAND = enum.auto()
    """It needs no model, so it passes the turns of a queue that is held."""
    RESET = enum.auto()
    """`/new`, which keeps its place even then: what is ahead of it is for the old conversation."""


class Ending(enum.IntEnum):
    """Why a turn is cancelled. Where two come together, the one further down decides."""

    WIDENED = enum.auto()
    """The owner turned `auto` on. A host takes that only as it starts, so it is started again."""
    SHUTDOWN = enum.auto()
    SILENCE = enum.auto()
    TIMEOUT = enum.auto()
    WITHDRAWN = enum.auto()
    """Its message was recalled, or its group dissolved or given settings that rule it out."""
    STOP = enum.auto()


_NEXT_PHASES = {
    Phase.WAITING: {Phase.OFFERED},
    Phase.OFFERED: {Phase.WAITING},
    Phase.PREPARING: {Phase.STARTING},
    Phase.STARTING: {Phase.RUNNING},
}
"""The steps that `Advanced` may take. The queue takes all others itself."""
ACTIVE = (Phase.STARTING, Phase.RUNNING)
_BEGUN = (*ACTIVE, Phase.CANCELLING)


@dataclass(frozen=True)
class Entry:
    """One job."""

    id: str
    kind: Kind = Kind.TURN
    is_awaited: bool = True
    """False for work that came due by itself, which a second stop cannot have been meant for."""
    phase: Phase = Phase.WAITING
    ending: Ending | None = None
    has_reached_host: bool = False
    came_during_stop: bool = False


@dataclass(frozen=True)
class State:
    """A queue. `task_for` names the job that has the task, which may have left by now."""

    entries: tuple[Entry, ...] = ()
    task_for: str | None = None
    is_held: bool = False
    is_closed: bool = False

    @property
    def current(self) -> Entry | None:
        """What `/stop` stops: the first job for the model, whether or not its host has started."""
        return next(iter(self.turns), None)

    @property
    def turns(self) -> list[Entry]:
        return [e for e in self.entries if e.kind is Kind.TURN and e.ending is not Ending.WITHDRAWN]

    def find(self, job: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == job), None)


class Accepted(NamedTuple):
    """A job has come. One that a host has handed back goes first."""

    entry: Entry
    goes_first: bool = False


class Advanced(NamedTuple):
    """A job has taken one of the steps in `_NEXT_PHASES`. Any other is ignored."""

    job: str
    phase: Phase


class Left(NamedTuple):
    """A job has its outcome, or has become a part of the running turn."""

    job: str


class Cancelled(NamedTuple):
    """A job is to end, whether it waits or runs."""

    job: str
    why: Ending


class StopAsked(NamedTuple):
    """The owner wants the current job ended."""

    can_stop_host: bool


class Held(NamedTuple):
    """The turns are to wait, as for a usage limit, or may go on."""

    is_on: bool


class Signal(enum.Enum):
    """The events that say nothing more."""

    TASK_ENDED = enum.auto()
    CLOSED = enum.auto()


Event = Accepted | Advanced | Left | Cancelled | StopAsked | Held | Signal


class Do(enum.Enum):
    """What the shell must do for a job."""

    START_TASK = enum.auto()
    CANCEL_TASK = enum.auto()
    CANCEL_TURN = enum.auto()
    """For the reason in its entry."""
    DISCARD = enum.auto()
    """It never runs, and the stop that ends another job answers for it."""
    CONCLUDE_STOP = enum.auto()
    """It was stopped before it had a turn."""
    ATTACH_STOP = enum.auto()
    """The stop is answered once this job has ended."""
    JOIN_STOP = enum.auto()
    """The same, but an earlier stop had already ended all that this one would."""
    REFUSE_STOP = enum.auto()


Effects = list[tuple[Do, str]]


def step(state: State, event: Event) -> tuple[State, Effects]:
    state, effects = _apply(state, event)
    turn = state.find(state.task_for)
    if not (turn and turn.phase in ACTIVE):  # What its host has not taken up waits again.
        for entry in (entry for entry in state.entries if entry.phase is Phase.OFFERED):
            state = _changed(state, replace(entry, phase=Phase.WAITING))
    if not (state.task_for or state.is_closed) and (first := _next(state)):
        state = replace(_changed(state, replace(first, phase=Phase.PREPARING)), task_for=first.id)
        effects.append((Do.START_TASK, first.id))
    return state, effects


def _apply(state: State, event: Event) -> tuple[State, Effects]:
    match event:
        case Accepted(new, goes_first):
            new = replace(new, came_during_stop=any(e.ending is Ending.STOP for e in state.entries))
            entries = (new, *state.entries) if goes_first else (*state.entries, new)
            return replace(state, entries=entries), []
        case Advanced(job, phase) if entry := state.find(job):
            if phase in _NEXT_PHASES.get(entry.phase, ()):
                entry = replace(entry, phase=phase, has_reached_host=phase is Phase.RUNNING)
            return _changed(state, entry), []
        case Left(job):
            return _without(state, job), []
        case Cancelled(job, why) if entry := state.find(job):
            return _cancel(state, entry, why)
        case StopAsked(can_stop_host) if entry := state.current:
            return _stop(state, entry, can_stop_host=can_stop_host)
        case Held(is_on):
            return replace(state, is_held=is_on), []
        case Signal.TASK_ENDED:
            if (entry := state.find(state.task_for)) and entry.phase is Phase.PREPARING:
                state = _changed(state, replace(entry, phase=Phase.WAITING))
            elif entry and entry.phase in _BEGUN:  # The store still has it, for the next start.
                state = _without(state, entry.id)
            return replace(state, task_for=None), []
        case Signal.CLOSED:
            state = replace(state, is_closed=True)
            if entry := state.find(state.task_for):
                return _cancel(state, entry, Ending.SHUTDOWN)
    return state, []


def _stop(state: State, entry: Entry, *, can_stop_host: bool) -> tuple[State, Effects]:
    if entry.has_reached_host and not can_stop_host:
        return state, [(Do.REFUSE_STOP, entry.id)]
    if entry.ending is Ending.STOP:
        # A second stop joins the first, unless a new request came between the two.
        for successor in state.turns[1:2]:
            if successor.is_awaited and successor.came_during_stop:
                effects = [(Do.DISCARD, successor.id), (Do.ATTACH_STOP, entry.id)]
                return _without(state, successor.id), effects
        return state, [(Do.JOIN_STOP, entry.id)]
    # What came during an earlier stop was there before this one.
    state = replace(state, entries=tuple(replace(e, came_during_stop=False) for e in state.entries))
    state, effects = _cancel(state, entry, Ending.STOP)
    if entry.phase not in _BEGUN:
        effects.append((Do.CONCLUDE_STOP, entry.id))
    return state, [(Do.ATTACH_STOP, entry.id), *effects]


def _cancel(state: State, entry: Entry, why: Ending) -> tuple[State, Effects]:
    if entry.kind is Kind.TURN and entry.phase in _BEGUN:
        if entry.ending and entry.ending >= why:
            return state, []
        entry = replace(entry, phase=Phase.CANCELLING, ending=why)
        return _changed(state, entry), [(Do.CANCEL_TURN, entry.id)]
    has_task = entry.phase in (Phase.PREPARING, Phase.STARTING)
    return _without(state, entry.id), [(Do.CANCEL_TASK, entry.id)] if has_task else []


def _next(state: State) -> Entry | None:
    first = next(iter(state.entries), None)
    if state.is_held and first and first.kind is Kind.TURN:
        return next((entry for entry in state.entries if entry.kind is Kind.COMMAND), None)
    return first


def _changed(state: State, new: Entry) -> State:
    return replace(state, entries=tuple(new if e.id == new.id else e for e in state.entries))


def _without(state: State, job: str) -> State:
    return replace(state, entries=tuple(entry for entry in state.entries if entry.id != job))
