"""The queue's pure transitions, under any order of events."""

import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from clawhold.bridge.queue import state as rules
from clawhold.bridge.queue.state import Do, Ending, Entry, Kind, Phase, Signal

BEGUN = (Phase.STARTING, Phase.RUNNING, Phase.CANCELLING)
PICKS = st.integers(0, 5)


class QueueMachine(RuleBasedStateMachine):
    """Plays the shell. It knows the jobs and the task only from the effects."""

    def __init__(self):
        super().__init__()
        self.state = rules.State()
        self.numbers = itertools.count()
        self.accepted, self.begun = [], []
        self.task = None
        self.is_cancelled = False
        self.gone, self.endings = set(), {}

    def step(self, event):
        before = self.state
        self.state, effects = rules.step(before, event)
        ids = {entry.id for entry in self.state.entries}
        assert not ids & self.gone, "a job came back"
        self.gone |= {entry.id for entry in before.entries} - ids
        for effect, job in effects:
            self.carry_out(effect, self.state.find(job) or before.find(job))
        return effects

    def carry_out(self, effect, entry):
        if effect is Do.START_TASK:
            assert not (self.task or self.state.is_closed or entry.id in self.begun)
            if not self.is_first(entry):
                assert self.state.is_held
                assert entry.kind is Kind.COMMAND
            self.task, self.is_cancelled = entry.id, False
            assert not (self.state.is_held and entry.kind is Kind.TURN)
        elif effect is Do.CANCEL_TASK:
            assert entry.id == self.task
            self.is_cancelled = True
        elif effect is Do.CANCEL_TURN:
            assert entry.id == self.task
            assert entry.ending > self.endings.get(entry.id, 0)
            self.endings[entry.id] = entry.ending
        elif effect in (Do.DISCARD, Do.CONCLUDE_STOP):
            assert entry.id in self.gone
            assert entry.id not in self.begun

    def is_first(self, entry):
        return self.state.entries[0].id == entry.id

    def any_job(self, pick):
        return self.accepted[-1 - pick % len(self.accepted)]

    @rule(kind=st.sampled_from([Kind.TURN, *Kind]), is_awaited=st.booleans())
    def accept(self, kind, is_awaited):
        self.accepted.append(str(next(self.numbers)))
        self.step(rules.Accepted(Entry(self.accepted[-1], kind, is_awaited)))

    @precondition(lambda self: self.task and not self.is_cancelled)
    @rule()
    def work_on(self):
        entry = self.state.find(self.task)
        if entry and entry.phase is Phase.PREPARING:
            self.begun.append(entry.id)
            self.step(rules.Advanced(entry.id, Phase.STARTING))
        elif entry and entry.kind is Kind.TURN:
            self.step(rules.Advanced(entry.id, Phase.RUNNING))

    @precondition(lambda self: self.accepted)
    @rule(pick=PICKS, phase=st.sampled_from([Phase.OFFERED, Phase.WAITING]))
    def offer_or_take_back(self, pick, phase):
        self.step(rules.Advanced(self.any_job(pick), phase))

    @precondition(lambda self: self.task in self.begun)
    @rule()
    def reach_an_outcome(self):
        self.step(rules.Left(self.task))

    @precondition(lambda self: self.task)
    @rule()
    def end_the_task(self):
        self.task = None
        self.step(Signal.TASK_ENDED)

    @precondition(lambda self: self.accepted)
    @rule(pick=PICKS, why=st.sampled_from([Ending.SILENCE, Ending.TIMEOUT, Ending.WITHDRAWN]))
    def cancel(self, pick, why):
        self.step(rules.Cancelled(self.any_job(pick), why))

    @rule(can_stop_host=st.booleans())
    def stop(self, can_stop_host):
        before = self.state
        effects = self.step(rules.StopAsked(can_stop_host))
        answers = [e for e, _ in effects if e in (Do.ATTACH_STOP, Do.JOIN_STOP, Do.REFUSE_STOP)]
        assert len(answers) == bool(before.current)
        if answers == [Do.REFUSE_STOP]:
            assert (self.state, can_stop_host) == (before, False)
        elif answers:
            left = self.state.find(before.current.id)
            assert left is None or (left.phase, left.ending) == (Phase.CANCELLING, Ending.STOP)
            # What waits stays, but for one request that came between two stops.
            lost = [e for e in before.entries if e.id in self.gone and e != before.current]
            assert len(lost) <= (before.current.ending is Ending.STOP)
            assert all(entry.came_during_stop for entry in lost)

    @rule(is_on=st.booleans())
    def hold(self, is_on):
        self.step(rules.Held(is_on))

    @precondition(lambda self: len(self.accepted) > 6)
    @rule()
    def close(self):
        self.step(Signal.CLOSED)

    @invariant()
    def only_the_job_with_the_task_is_under_way(self):
        assert self.state.task_for == self.task
        for entry in self.state.entries:
            is_under_way = entry.phase in (Phase.PREPARING, *BEGUN)
            assert is_under_way == (entry.id == self.task)

    @invariant()
    def the_order_is_that_of_arrival(self):
        ids = [entry.id for entry in self.state.entries]
        assert ids == [job for job in self.accepted if job not in self.gone]

    @invariant()
    def an_offer_needs_a_running_turn(self):
        if any(entry.phase is Phase.OFFERED for entry in self.state.entries):
            assert self.state.find(self.task).phase in rules.ACTIVE

    @invariant()
    def no_job_waits_without_a_reason(self):
        state = self.state
        if state.entries and not (self.task or state.is_closed):
            assert state.is_held
            assert state.entries[0].kind is Kind.TURN
            assert all(entry.kind is not Kind.COMMAND for entry in state.entries)


TestQueueRules = QueueMachine.TestCase
TestQueueRules.settings = settings(max_examples=150, stateful_step_count=40)


def test_a_second_stop_spares_what_came_during_the_stop_of_an_earlier_turn():
    state, stop = rules.State(), rules.StopAsked(can_stop_host=True)
    events = [
        *(rules.Accepted(Entry("a")), rules.Advanced("a", Phase.STARTING), stop),
        *(rules.Accepted(Entry("b")), rules.Accepted(Entry("c")), rules.Left("a")),
        *(Signal.TASK_ENDED, rules.Advanced("b", Phase.STARTING), stop, stop),
    ]
    for event in events:
        state, effects = rules.step(state, event)
    assert effects == [(Do.JOIN_STOP, "b")]
