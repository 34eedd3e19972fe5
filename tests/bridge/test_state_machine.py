"""Any order of messages, follow-ups, questions, stops, drops and restarts, against a model.

The real bridge and store run behind a real socket. After each step the model says which turns
must have started, which follow-ups each was offered and which replies must have come, and no
others may.
"""

import asyncio
import itertools
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from clawhold import Action, HostError, Hub, Said, TakenUp
from tests.kit.bridge_model import PHRASES, QUEUED_COMMANDS, Model
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet
from tests.kit.rig import Rig

PATIENCE = 10
PICKS = st.integers(0, 5)
while_live = precondition(lambda self: self.model.is_live)
while_asking = precondition(lambda self: self.model.is_asking)


def one_of(items, pick):
    return items[pick % len(items)]


def text_of(follow_up):
    return follow_up.prompt.splitlines()[-1]


class BridgeMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model = Model()
        self.ids = {}
        self.numbers = itertools.count()
        self.offers = defaultdict(list)
        self.askings = []
        self.folder = tempfile.TemporaryDirectory()
        self.runner = asyncio.Runner()
        self.run = self.runner.run
        self.hub = self.run(Hub().__aenter__())
        self.rig = Rig(self.hub, Path(self.folder.name))
        self.rig.tune(ack_within=0.02, stall_after=0.01, first_backoff=0, winding_up=600)
        self.run(self.rig.pair())
        self.run(self.rig.start(Puppet(steers=True), reliable_delivery=True))

    def teardown(self):
        for played in self.rig.host.played:
            played.may_die.set()
        self.run(self.rig.stop())
        self.run(self.hub.__aexit__())
        self.runner.close()
        self.folder.cleanup()

    @property
    def played(self):
        return self.rig.host.played[-1]

    @rule(text=st.sampled_from(["request", "request", "/stop", "/new", "/help"]))
    def say(self, text):
        text = text if text.startswith("/") else f"request {next(self.numbers)}"
        self.ids[text] = self.hub.say(text)
        self.model.say(text)

    @while_live
    @rule()
    def finish(self):
        self.played.answer(f"answer to {self.played.text}")
        self.model.end_turn(f"answer to {self.model.running[0]}")
        self.model.has_stop_note, self.model.failures = False, 0

    @while_live
    @rule()
    def fail(self):
        self.played.emit(HostError(""))
        self.model.fail()

    @precondition(lambda self: self.model.waiting_messages)
    @rule(pick=PICKS)
    def recall(self, pick):
        text = one_of(self.model.waiting_messages, pick)
        self.hub.recall(self.ids[text])
        self.model.waiting.remove(text)

    # Steering

    @precondition(lambda self: self.model.running)
    @rule(pick=PICKS, of_this_turn=st.sampled_from([True, True, False]))
    def quote(self, pick, of_this_turn):
        requests = [text for text in self.ids if not text.startswith("/")]
        quoted = one_of(self.model.running if of_this_turn else requests[::-1], pick)
        target = self.ids.get(quoted) or next(s for s in self.hub.sent if s.text == quoted)
        text = f"follow-up {next(self.numbers)}"
        self.ids[text] = self.hub.say(text, quote=target)
        self.model.say(text, quoted)

    @precondition(lambda self: self.model.is_live and self.model.offers[-1])
    @rule(pick=PICKS, then=st.sampled_from(["go on", "go on", "finish", "fail"]))
    def take_up(self, pick, then):
        """The receipt may also be a second one, or be for a message that was recalled."""
        follow_up = one_of(self.offers[self.played], pick)
        self.played.emit(TakenUp(follow_up.id))
        if text_of(follow_up) in self.model.offered:
            self.model.take_up(text_of(follow_up))
        {"go on": self.report, "finish": self.finish, "fail": self.fail}[then]()

    @while_live
    @rule(
        after=st.sampled_from([None, None, "request", "/help", "/new"]),
        is_taken_up=st.booleans(),
        then=st.sampled_from(["go on", "finish", "/stop", "stop slowly", "restart"]),
    )
    def steer(self, after, is_taken_up, then):
        """A follow-up's whole way, which the single rules above seldom draw in a row."""
        if after:
            self.say(after)
        self.quote(pick=0, of_this_turn=True)
        self.exactly_what_the_model_says_has_happened()
        if is_taken_up and self.model.offered:
            self.take_up(pick=-1, then="go on")
            self.exactly_what_the_model_says_has_happened()
        match then:
            case "finish":
                self.finish()
            case "/stop":
                self.say("/stop")
            case "stop slowly":
                self.stop_slowly()
            case "restart":
                self.restart(burst=[])

    @while_live
    @rule()
    def report(self):
        finding = f"finding {next(self.numbers)}"
        self.played.emit(Said(finding, "message"))
        self.model.send(finding)

    # Questions

    @precondition(lambda self: self.model.is_live and not self.model.is_asking)
    @rule()
    def ask(self):
        # An answer counts only if the question's ack shows that it came later.
        self.hub.switches.lose_acks = 0
        command = f"make {next(self.numbers)}"
        asking = self.played.turn.owner.approve(Action("run", command))
        self.askings.append(self.runner.get_loop().create_task(asking))
        lines = PHRASES.say("approval.run"), "```", command, "```"
        self.model.ask("\n".join(lines))

    @while_asking
    @rule(approves=st.booleans())
    def decide(self, approves):
        self.hub.say("/approve" if approves else "/deny")
        self.model.close_question(approves)

    @while_asking
    @rule()
    def withdraw(self):
        self.askings[-1].cancel()
        self.model.withdraw_question(None)

    # Hosts that are slow to die

    @while_live
    @rule()
    def stop_slowly(self):
        self.played.may_die.clear()
        self.hub.say("/stop")
        self.model.begin_dying()

    @precondition(lambda self: self.model.slow_stops)
    @rule()
    def die(self):
        self.played.may_die.set()
        self.model.die()

    # The connection and the process

    @rule(count=st.integers(1, 2))
    def lose_acks(self, count):
        self.hub.switches.lose_acks = count

    @rule(repeats=st.sampled_from([0, 2, 100]), meanwhile=st.booleans())
    def drop(self, repeats, meanwhile):
        self.hub.switches.repeat_on_reconnect = repeats
        self.hub.drop()
        if meanwhile:
            self.finish() if self.model.is_live else self.say("request")

    @precondition(lambda self: not self.model.slow_stops)
    @rule(burst=st.lists(st.sampled_from(["request", "/stop", "/new"]), max_size=4))
    def restart(self, burst):
        self.run(self.rig.stop())
        if self.model.running:
            self.model.close_question()
            request = f"`{self.model.running[0]}`"
            self.model.end_turn(PHRASES.say("turn.interrupted_request", request=request))
        for text in burst:
            self.say(text)
        self.run(self.rig.start())

    async def catch_up(self):
        model, hub, host = self.model, self.hub, self.rig.host
        await hub.until(lambda: hub.is_connected)
        await hub.until(lambda: len(hub.sent) > len(model.replies + model.stop_replies), PATIENCE)
        while len(host.played) < len(model.turns):
            await host.next()
        await hub.sync()
        await eventually(lambda: len(self.decisions()) >= len(model.decisions), PATIENCE)
        if model.slow_stops:
            await asyncio.wait_for(self.played.was_cancelled.wait(), PATIENCE)
        for played, expected in zip(host.played, model.offers, strict=True):
            offers, queue = self.offers[played], played.turn.follow_ups
            while len(offers) < len(expected) or not queue.empty():
                offers.append(await asyncio.wait_for(queue.get(), PATIENCE))

    def decisions(self):
        return [None if task.cancelled() else task.result() for task in self.askings if task.done()]

    @invariant()
    def exactly_what_the_model_says_has_happened(self):
        model, hub, host = self.model, self.hub, self.rig.host
        model.advance()
        self.run(self.catch_up())
        turns = [(p.text, bool(p.turn.session), "stopped" in p.prompt) for p in host.played]
        assert turns == model.turns
        assert [list(map(text_of, self.offers[p])) for p in host.played] == model.offers
        seen = [reaction.message_id for reaction in hub.reactions if reaction.emoji == "👀"]
        assert seen == [self.ids[text] for text in model.taken_up]
        assert self.decisions() == model.decisions
        greeting, *texts = [sent.text for sent in hub.sent]
        assert greeting.startswith(PHRASES.say("greeting.first"))
        assert Counter(texts) == Counter(model.replies + model.stop_replies)
        assert [text for text in texts if text in model.stop_replies] == model.stop_replies
        in_order = [text for text in model.replies if text not in QUEUED_COMMANDS.values()]
        assert [text for text in texts if text in in_order] == in_order
        assert sum(not played.is_over.is_set() for played in host.played) == bool(model.running)


TestBridge = BridgeMachine.TestCase
TestBridge.settings = settings(max_examples=40, stateful_step_count=40)
