"""What the owner chat must have done after any sequence of steps, in the plainest terms."""

import itertools

from clawhold import Phrasebook
from clawhold.bridge.asking.answers import Scope
from clawhold.bridge.asking.grants import Offer
from clawhold.bridge.asking.showing import how_to_approve

PHRASES = Phrasebook()
HOW_TO_APPROVE = how_to_approve(PHRASES, Offer([Scope.ALWAYS, Scope.ALL]))
ANSWERS_IN_BRIEF = "`/approve` · `/deny` · `/approve always` · `/approve all`"
HELP = PHRASES.help(hints=[PHRASES.say("steering.queue")])
QUEUED_COMMANDS = {"/new": PHRASES.new_conversation(), "/help": HELP}


class Model:
    """A message is known by its text. Each one waits, runs in one turn, or is taken away."""

    def __init__(self):
        self.waiting = []
        self.quotes = {}
        self.failures = 0
        self.has_session = self.has_stop_note = self.is_asking = self.has_reminded = False
        self.has_explained = False
        self.running = []
        """The running turn's request, the follow-ups that it took up, and what it has sent."""
        self.offers = []
        """For each turn, the follow-ups that its host was offered."""
        self.slow_stops = []
        """For each stop that waits for the running turn's host to die: whether it ended a turn."""
        self.before_stop = []
        self.turns = []
        """The text of each, whether it resumed a session, and whether it was told of a stop."""
        self.taken_up = []
        self.decisions = []
        self.replies = []
        self.stop_replies = []

    @property
    def is_live(self):
        return bool(self.running) and not self.slow_stops

    @property
    def waiting_messages(self):
        return [text for text in self.waiting if text not in QUEUED_COMMANDS]

    @property
    def offered(self):
        return [text for text in self.offers[-1] if text in self.waiting] if self.is_live else []

    def say(self, text, quoted=None):
        if text == "/stop":
            self.stop()
            return
        self.waiting.append(text)
        self.quotes[text] = quoted
        if self.is_asking and not self.has_reminded and text not in QUEUED_COMMANDS:
            self.has_reminded = True
            self.replies.append(f"{PHRASES.say('approval.still_open')}\n\n{HOW_TO_APPROVE}")

    def stop(self):
        first = next(iter(self.waiting_messages), None)
        if self.slow_stops:
            self.slow_stops.append(bool(first) and first not in self.before_stop)
            if first and first not in self.before_stop:
                self.waiting.remove(first)
        elif self.running:
            self.begin_dying()
            self.die()
        elif first:
            self.waiting.remove(first)
            self.has_stop_note = True
            self.stop_replies.append(PHRASES.stopped(len(self.waiting)))
        else:
            self.stop_replies.append(PHRASES.nothing_running())

    def begin_dying(self):
        self.close_question()
        self.slow_stops, self.before_stop = [True], [*self.waiting]

    def die(self):
        stopped = PHRASES.stopped(len(self.waiting))
        self.stop_replies += [
            stopped if ended_something else PHRASES.already_stopping()
            for ended_something in self.slow_stops
        ]
        self.running, self.slow_stops, self.has_stop_note = [], [], True

    def take_up(self, text):
        self.waiting.remove(text)
        self.running.append(text)
        self.taken_up.append(text)

    def send(self, text):
        self.running.append(text)
        self.replies.append(text)

    def ask(self, question):
        self.is_asking, self.has_reminded = True, False
        self.send(f"{question}\n{ANSWERS_IN_BRIEF if self.has_explained else HOW_TO_APPROVE}")
        self.has_explained = True

    def close_question(self, decision=False):
        if self.is_asking:
            self.is_asking = False
            self.decisions.append(decision)

    def withdraw_question(self, decision=False):
        if self.is_asking:
            self.close_question(decision)
            self.replies.append(PHRASES.say("approval.withdrawn"))

    def end_turn(self, reply):
        self.withdraw_question()
        self.running = []
        self.replies.append(reply)

    def fail(self):
        self.failures += 1
        again = [PHRASES.say("failure.again")] if self.failures > 1 else []
        self.end_turn(" ".join([PHRASES.say("failure.crash", host="Puppet"), *again]))

    def advance(self):
        while self.waiting and not self.running:
            if (text := self.waiting.pop(0)) == "/new":
                self.has_session = self.has_stop_note = self.has_explained = False
                self.failures = 0
            if text in QUEUED_COMMANDS:
                self.replies.append(QUEUED_COMMANDS[text])
            else:
                self.turns.append((text, self.has_session, self.has_stop_note))
                self.running, self.has_session = [text], True
                self.offers.append([])
        if self.is_live:
            for text in itertools.takewhile(lambda text: text != "/new", self.waiting):
                if text not in self.offered and self.quotes[text] in self.running + self.offered:
                    self.offers[-1].append(text)
