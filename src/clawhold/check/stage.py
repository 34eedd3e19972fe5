"""What a scenario plays with: saying things to the client, and waiting for what it does.

That something did *not* happen is shown with a later question. A conversation is served in order,
so once that question is answered, the client is done with all that came before it.
"""

import contextlib
import math
import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from clawhold.check import wording
from clawhold.check.client import Client
from clawhold.check.forms import RESETS, Form, form
from clawhold.check.host import ProbeHost
from clawhold.check.report import Evidence, Report
from clawhold.check.traffic import Event, RecordingHub, abridged
from clawhold.check.turns import Question, Turn, Turns
from clawhold.check.watch import Habits, Outcome, Watch
from clawhold.hub.hub import Part
from clawhold.hub.world import Chat, User
from clawhold.lenient import Json

_MOST_FRAMES = 5000
_MOST_TEXT = 32 * 2**20
_MOST_TURNS = 1000
_MOST_PARTS = 4
_MOST_NOTICES = 20
_TURNS_WITHOUT_NEW_NOTICE = 8


class Stalled(Exception):
    """The client did not do something without which the scenario cannot go on."""

    def __init__(self, sent: str, expected: str, seen: str, rule: str, *, is_excused: bool) -> None:
        self.evidence = Evidence(sent, expected, seen)
        self.rule = rule
        """The rule that this breaks, if it is not the scenario's own."""
        self.is_excused = is_excused
        """No rule about commands says how soon a client must be ready after a restart."""


class Lost(Exception):
    """The client is beyond judging. The message completes "The client …"."""


class BrokenContract(Exception):
    """The client does not use its host as the check needs it to. The message completes "It …"."""


@dataclass(frozen=True)
class Options:
    """What the client's author asks for and declares."""

    patience: float = 10
    stand_in: str | None = None
    can_stop: bool | None = None
    jobs: int = 6
    only: Collection[str] = ()
    """Ids of rules and names of scenarios. With none, everything is played."""


class Stage:
    """A scenario's way to talk to the client and to wait for its reactions."""

    def __init__(
        self,
        hub: RecordingHub,
        turns: Turns,
        host: ProbeHost,
        client: Client,
        report: Report,
        *,
        state: Path,
        options: Options,
        habits: Habits,
    ) -> None:
        self.hub, self.host, self.client, self.report = hub, host, client, report
        self.turns, self.state = turns, state
        self.scenario = ""
        self.options, self.habits = options, habits
        self.pace = 0.0
        """Seconds that this client adds to a turn. Every wait grows with it."""
        self.greeting: list[str] = []
        self.notices: set[str] = set()
        """The gist of what this client says with any turn, such as "Working on it"."""
        self.notes: list[Path] = []
        self.plain_prompts: list[str] = []
        """The prompts from before any command."""
        self.stopped: dict[Turn, Watch] = {}
        """Each stopped turn, and all that has happened since it had to fall silent."""
        self.keeps_sessions = False
        self.answer_length = math.inf
        """Of the host's answer, with all that this client puts around it."""
        self.guests: dict[str, Chat | None] = {}
        """The "friend" chat and the "group" once tried, or None where no answer came."""
        self._frame_sizes: list[int] = []
        self._is_waking = False

    @property
    def owner_chat(self) -> Chat:
        return self.hub.agent.chat

    @property
    def can_stop(self) -> bool:
        return self.habits.works.get("S1", self.options.can_stop is not False)

    def last_turn(self, chat: Chat | None = None) -> Turn:
        """The turn of the last question in a chat."""
        turns, chat = reversed(self.turns), chat or self.owner_chat
        return next(turn for turn in turns if turn.question and turn.question.chat is chat)

    # Verdicts

    def judge(self, rule: str, holds: object, *, sent: str, expected: str, seen: str) -> bool:
        """Record one trial of a rule."""
        if holds:
            self.confirm(rule)
        else:
            self.refute(rule, Evidence(sent, expected, seen))
        return bool(holds)

    def confirm(self, rule: str) -> None:
        self.hub.end_trial()
        self.report.confirm(rule)

    def refute(self, rule: str, evidence: Evidence, events: Sequence[Event] = ()) -> None:
        self.report.refute(rule, evidence, self.scenario, abridged(events or self.hub.end_trial()))

    # Waiting

    @property
    def patience(self) -> float:
        """Seconds to wait for what must happen."""
        return round(self.options.patience + 5 * self.pace, 1)

    @property
    def moment(self) -> float:
        """Seconds to wait for what may happen."""
        return self.options.patience / 5 + 2 * self.pace

    @property
    def glance(self) -> float:
        """Seconds given to a mistake to show, where a held turn leaves no room for a question."""
        return self.options.patience / 20 + self.pace

    @property
    def vigil(self) -> float:
        """Seconds to watch after a stop. They outlast a timer of ten, given the patience."""
        return 1.1 * min(self.options.patience, 10)

    async def lull(self, seconds: float = 0) -> None:
        """Wait for the rest of a reply that comes in parts."""
        for _ in range(_MOST_PARTS):
            if not await self.within(seconds or self.glance, self.watch().messages):
                return

    async def rest(self) -> None:
        """Let a client that does not say the same thing twice in a row forget what it said."""
        if self.habits.repeats_after:
            said = set(Watch(self, since_the_start=True).replies())
            last = max((each.accepted_at for each in self.hub.sent if each.text in said), default=0)
            await self.pause(last / 1000 + self.habits.repeats_after - time.time())

    async def pause(self, seconds: float) -> None:
        await self.within(seconds, lambda: False)

    def watch(self) -> Watch:
        return Watch(self)

    async def within(self, seconds: float, condition: Callable[[], object]) -> bool:
        """Wait for a condition, and return whether it came true in time."""

        def is_met() -> object:
            if self._is_flooded():
                raise Lost("flooded the check with frames or turns")
            if self.client.has_exited:
                raise Lost("exited")
            return condition()

        with contextlib.suppress(TimeoutError):
            await self.hub.until(is_met, seconds)
        return bool(is_met())

    def _is_flooded(self) -> bool:
        """The hub keeps all that it hears, so a client must not be able to say too much."""
        sizes = self._frame_sizes
        sizes += (len(str(frame)) for frame in self.hub.frames[len(sizes) :])
        return len(sizes) > _MOST_FRAMES or sum(sizes) > _MOST_TEXT or len(self.turns) > _MOST_TURNS

    async def eventually(self, condition: Callable[[], object]) -> bool:
        return await self.within(self.patience, condition)

    async def require(
        self, condition: Callable[[], object], *, sent: str, expected: str, rule: str = ""
    ) -> None:
        if not await self.eventually(condition):
            raise Stalled(
                sent, expected, f"none in {self.patience:g} s", rule, is_excused=self._is_waking
            )

    def was_sent(self, text: str) -> bool:
        return any(text in message.text for message in reversed(self.hub.sent))

    async def connection(self, number: int) -> None:
        seconds = 2 * self.patience
        if not await self.within(seconds, lambda: self.hub.gateway.connections >= number):
            raise Lost(f"did not connect within {seconds:g} s")

    # Questions

    def pose(self, chat: Chat | None = None, *files: Json, held: bool = False) -> Question:
        """Send an ordinary message. In a group it mentions the agent, which ends any batching."""
        question = Question(chat or self.owner_chat, is_held=held)
        self.turns.awaited.append(question)
        mention: list[Part] = [self.hub.agent.user, " "] if question.chat.is_group else []
        self.hub.say(*mention, question.text, *files, chat=question.chat)
        return question

    async def started(self, question: Question) -> Turn:
        await self.require(
            lambda: question.turn,
            sent="an ordinary message",
            expected="a turn for it",
        )
        self._is_waking = False
        assert question.turn
        return question.turn

    async def answered(self, turn: Turn) -> Turn:
        await self.require(
            lambda: self.was_sent(turn.answer),
            sent="an ordinary message",
            expected="its answer",
        )
        return turn

    async def ask(self, chat: Chat | None = None) -> Turn:
        """See an ordinary message through to its answer."""
        return await self.answered(await self.started(self.pose(chat)))

    async def hold(self, chat: Chat | None = None) -> Turn:
        """Start a turn that runs until it is finished or killed."""
        await self.rest()
        return await self.started(self.pose(chat, held=True))

    # Commands, and text that looks like one

    def say(
        self, message: Form | str, chat: Chat | None = None, sender: User | None = None
    ) -> Json:
        written = form(message) if isinstance(message, str) else message
        self.hub.mark_command()
        self.hub.deliver(frame := written.frame(self.hub, chat, sender))
        return frame

    def replay(self, *frames: Json) -> None:
        """Only the message's id is promised to stay the same."""
        self.hub.mark_command()
        for frame in frames:
            self.hub.deliver({**frame, "trace_id": secrets.token_hex(4)})

    async def send(
        self, message: Form | str, chat: Chat | None = None, *, like: str = ""
    ) -> Outcome:
        """Say something to an idle client, and see what becomes of it and of the next question."""
        await self.rest()
        before, watch = self.last_turn(chat), self.watch()
        frame = self.say(message, chat)
        await self._await_the_reaction(watch, chat, like)
        if turns := watch.unasked_turns():
            turn = await self.answered(turns[0])
        else:
            turn = await self.ask(chat)
        reached_host = bool(watch.unasked_turns())
        return Outcome(frame, watch.replies(chat), reached_host, turn, not turn.continues(before))

    async def obeys(self, message: Form, *, like: str, rule: str) -> bool:
        """Judge whether the idle client takes a form for the command that it is."""
        await self.rest()
        watch = self.watch()
        self.say(message)
        await self._await_the_reaction(watch, None, like)
        if watch.unasked_turns() or not watch.replies():
            await self.ask()
        return self.judge(
            rule,
            watch.replies() and not watch.unasked_turns(),
            sent=str(message),
            expected=f"the same as for {wording.quote(like)}",
            seen="a turn" if watch.unasked_turns() else "no reply and no turn",
        )

    async def _await_the_reaction(self, watch: Watch, chat: Chat | None, like: str) -> None:
        """If it is `like` a command that was tried before, as many replies come as came then."""
        await self.within(self.moment, lambda: watch.replies(chat) or watch.unasked_turns())
        if watch.replies(chat) and like in self.habits.outcomes:
            parts_known = len(self.habits.outcomes[like].replies)
            await self.within(self.moment, lambda: len(watch.replies(chat)) >= parts_known)
        elif watch.replies(chat):
            await self.lull(self.moment / 2)
        # The reply to /stop depends on what is running, so only the first is known for sure.
        if like not in ("", "/stop") and not watch.unasked_turns():
            self.habits.wordings[like] += watch.replies(chat)

    async def outcome_of(self, command: str) -> Outcome:
        """What the idle client does with the owner's bare command. It is tried only once."""
        if command not in self.habits.outcomes:
            self.habits.outcomes[command] = await self.send(command)
        return self.habits.outcomes[command]

    async def working(self, *commands: str) -> list[str]:
        """Those that do their job when they are written plainly, and so can be built on."""
        outcomes = {each: await self.outcome_of(each) for each in commands}
        return [
            command
            for command, outcome in outcomes.items()
            if outcome.was_obeyed and (outcome.is_fresh or command not in RESETS)
        ]

    async def replies_to(self, *commands: str) -> list[str]:
        """This client's own wordings, by which a reply is known when it comes again."""
        first = [reply for each in commands for reply in (await self.outcome_of(each)).replies]
        return first + [reply for each in commands for reply in self.habits.wordings[each]]

    # The client's life

    @contextlib.asynccontextmanager
    async def away(self) -> AsyncIterator[None]:
        """End the client, and start it again after the block."""
        await self.client.end()
        self.hub.drop()
        self.hub.note("the client is ended")
        yield
        self.hub.note("the client is started again")
        self._is_waking = True
        connections = self.hub.gateway.connections
        await self.client.start()
        try:
            await self.connection(connections + 1)
        except Lost as lost:
            raise Lost(f"{lost} when it was restarted") from None

    async def restart(self) -> None:
        async with self.away():
            pass

    async def reconnect(self) -> None:
        """Cut the socket. A client that leaves reconnecting to a supervisor is restarted."""
        gateway = self.hub.gateway
        connections = gateway.connections
        self.hub.drop()
        self.hub.note("the socket is cut")
        with contextlib.suppress(Lost):
            if await self.eventually(lambda: gateway.connections > connections):
                return
        await self.restart()

    async def settle(self) -> None:
        """Bring the client back to idle after a scenario that went wrong."""
        self.turns.finish_all()
        try:
            await self.ask()
        except Stalled:
            raise Lost("stopped answering") from None

    async def get_acquainted(self) -> None:
        """Learn how the client acts when no command is involved."""
        # What is there before the first message cannot be a transcript, which /new may drop.
        notes = self.state.glob("**/clawchat/**/*.md")
        self.notes = sorted(path for path in notes if path.stat().st_size)
        opening = Watch(self, since_the_start=True)
        await self._see_through(self.pose())
        await self.within(self.moment, opening.replies)
        ordinary, start = self.watch(), time.monotonic()
        first = await self._see_through(self.pose())
        self.pace = time.monotonic() - start
        self.answer_length = max(
            len(sent.text) for sent in self.hub.sent if first.answer in sent.text
        )
        running, waiting = await self.hold(), self.pose()
        await self.within(self.glance, self.watch().replies)
        running.finish()
        await self.answered(running)
        self.keeps_sessions = (await self._see_through(waiting)).continues(first)
        await self._learn_the_notices(ordinary)
        self.greeting = opening.replies()
        self.plain_prompts = [turn.prompt for turn in self.turns]

    async def learn_whether_it_repeats(self) -> None:
        async def is_answered() -> bool:
            watch = self.watch()
            self.say("/help")
            await self.within(self.moment, watch.texts)
            await self.lull()
            return bool(watch.replies())

        self.habits.repeats_after = 0
        if await is_answered() and not await is_answered():
            await self.pause(seconds := 0.6 * self.vigil)
            self.habits.repeats_after = seconds if await is_answered() else 0

    async def _learn_the_notices(self, watch: Watch) -> None:
        """A client that has any may take them from a list, so it is asked until they repeat."""
        notices = set(map(wording.gist, watch.replies()))
        repeats = 0
        while 0 < len(notices) < _MOST_NOTICES and repeats < _TURNS_WITHOUT_NEW_NOTICE:
            await self._see_through(self.pose())
            heard = set(map(wording.gist, watch.replies()))
            notices, repeats = heard, repeats + 1 if heard == notices else 0
        self.notices = notices

    async def _see_through(self, question: Question) -> Turn:
        """No command has been sent yet, so a question without an answer breaks no rule."""

        def is_answered() -> bool:
            return bool(question.turn and self.was_sent(question.turn.answer))

        await self.within(2 * self.patience, lambda: is_answered() or self.host.breach)
        if not await self.within(self.moment, is_answered):
            raise BrokenContract(self.host.why_unanswered(has_turn=bool(question.turn)))
        assert question.turn
        self.host.breach = ""  # The client made up for it, as by starting a new session.
        return question.turn
