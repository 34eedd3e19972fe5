"""Any order of messages, commands, finishes, drops, replays and restarts, against a model.

The real bridge and store run behind a real socket. After each step the model says which turns
must have started and which replies must have come, and no others may.
"""

import asyncio
import tempfile
from collections import Counter, deque
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from clawhold import HostError, Hub, Phrasebook
from tests.kit.rig import Rig

PHRASES = Phrasebook()
QUEUED_COMMANDS = {"/new": PHRASES.new_conversation(), "/help": PHRASES.help()}


class Model:
    def __init__(self):
        self.queue = deque()
        self.is_running = self.has_session = self.has_stop_note = False
        self.turns = []
        """The text of each, whether it resumed a session, and whether it was told of a stop."""
        self.replies = [PHRASES.say("greeting.first")]
        self.stop_replies = []

    def say(self, text):
        if text != "/stop":
            self.queue.append(text)
        elif question := next((t for t in self.queue if t not in QUEUED_COMMANDS), None):
            self.queue.remove(question)
            self.is_running, self.has_stop_note = False, True
            self.stop_replies.append(PHRASES.stopped(len(self.queue)))
        else:
            self.stop_replies.append(PHRASES.nothing_running())

    def end_turn(self, reply):
        self.queue.popleft()
        self.is_running = False
        self.replies.append(reply)

    def advance(self):
        while self.queue and self.queue[0] in QUEUED_COMMANDS:
            if (command := self.queue.popleft()) == "/new":
                self.has_session = self.has_stop_note = False
            self.replies.append(QUEUED_COMMANDS[command])
        if self.queue and not self.is_running:
            self.turns.append((self.queue[0], self.has_session, self.has_stop_note))
            self.is_running = self.has_session = True


class BridgeMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model = Model()
        self.ids = {}
        self.folder = tempfile.TemporaryDirectory()
        self.runner = asyncio.Runner()
        self.run = self.runner.run
        self.hub = self.run(Hub().__aenter__())
        self.rig = Rig(self.hub, Path(self.folder.name))
        self.rig.tune(ack_within=0.02, stall_after=0.01, first_backoff=0)
        self.run(self.rig.pair())
        self.run(self.rig.start(reliable_delivery=True))

    def teardown(self):
        self.run(self.rig.stop())
        self.run(self.hub.__aexit__())
        self.runner.close()
        self.folder.cleanup()

    @rule(text=st.sampled_from(["question", "question", "/stop", "/new", "/help"]))
    def say(self, text):
        text = text if text.startswith("/") else f"question {len(self.hub.agent.inbox)}"
        self.ids[text] = self.hub.say(text)
        self.model.say(text)

    @precondition(lambda self: self.model.is_running)
    @rule()
    def finish(self):
        played = self.rig.host.played[-1]
        played.answer(f"answer to {played.text}")
        self.model.end_turn(f"answer to {self.model.queue[0]}")
        self.model.has_stop_note = False

    @precondition(lambda self: self.model.is_running)
    @rule()
    def fail(self):
        self.rig.host.played[-1].emit(HostError(""))
        self.model.end_turn(PHRASES.say("failure.crash", host="Puppet"))

    @precondition(lambda self: len(self.model.queue) > 1 and self.model.queue[-1] in self.ids)
    @rule()
    def recall(self):
        self.hub.recall(self.ids.pop(self.model.queue.pop()))

    @rule(count=st.integers(1, 2))
    def lose_acks(self, count):
        self.hub.switches.lose_acks = count

    @rule(repeats=st.sampled_from([0, 2, 100]), meanwhile=st.booleans())
    def drop(self, repeats, meanwhile):
        self.hub.switches.repeat_on_reconnect = repeats
        self.hub.drop()
        if meanwhile:
            self.finish() if self.model.is_running else self.say("question")

    @rule(burst=st.lists(st.sampled_from(["question", "/stop", "/new"]), max_size=4))
    def restart(self, burst):
        self.run(self.rig.stop())
        if self.model.is_running:
            self.model.end_turn(PHRASES.say("turn.interrupted"))
        for text in burst:
            self.say(text)
        self.run(self.rig.start())

    @invariant()
    def exactly_what_the_model_says_has_happened(self):
        model, hub, host = self.model, self.hub, self.rig.host
        model.advance()

        async def catch_up():
            await hub.until(lambda: hub.is_connected)
            await hub.until(lambda: len(hub.sent) >= len(model.replies + model.stop_replies), 10)
            while len(host.played) < len(model.turns):
                await host.next()
            await hub.sync()

        self.run(catch_up())
        turns = [(p.text, bool(p.turn.session), "stopped" in p.prompt) for p in host.played]
        assert turns == model.turns
        texts = [sent.text for sent in hub.sent]
        assert Counter(texts) == Counter(model.replies + model.stop_replies)
        assert [text for text in texts if text in model.stop_replies] == model.stop_replies
        in_order = [text for text in model.replies if text not in QUEUED_COMMANDS.values()]
        assert [text for text in texts if text in in_order] == in_order
        assert sum(not played.is_over.is_set() for played in host.played) == model.is_running


TestBridge = BridgeMachine.TestCase
TestBridge.settings = settings(max_examples=40, stateful_step_count=30)
