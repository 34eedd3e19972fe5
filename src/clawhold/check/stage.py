"""What a scenario plays with: saying things to the client, and waiting for what it does.

That something did *not* happen is shown with a later question. A conversation is served in order,
so once that question is answered, the client is done with all that came before it.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clawhold.check import wording
from clawhold.check.client import Client
from clawhold.check.host import ProbeHost, Question, Turn
from clawhold.check.report import Evidence, Report
from clawhold.check.watch import Habits, Outcome, Watch
from clawhold.hub.hub import Hub, Part
from clawhold.hub.world import Chat, User
from clawhold.lenient import Json

_MOST_FRAMES = 5000
_MOST_TEXT = 32 * 2**20
_MOST_TURNS = 1000
_MOST_PARTS = 4


class Stalled(Exception):
    """The client did not do something without which the scenario cannot go on."""

    def __init__(self, sent: str, expected: str, seen: str) -> None:
        self.evidence = Evidence(sent, expected, seen)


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


class Stage:
    """A scenario's way to talk to the client and to wait for its reactions."""

    def __init__(
        self,
        hub: Hub,
        host: ProbeHost,
        client: Client,
        report: Report,
        *,
        state: Path,
        options: Options,
        habits: Habits,
    ) -> None:
        self.hub, self.host, self.client, self.report = hub, host, client, report
        self.state = state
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
        self.guests: dict[str, Chat | None] = {}
        """The "friend" chat and the "group" once tried, or None where no answer came."""
        self._frame_sizes: list[int] = []

    @property
    def owner_chat(self) -> Chat:
        return self.hub.agent.chat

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

    async def lull(self, seconds: float = 0) -> None:
        """Wait for the rest of a reply that comes in parts."""
        for _ in range(_MOST_PARTS):
            if not await self.within(seconds or self.glance, self.watch().messages):
                return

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
        return (
            len(sizes) > _MOST_FRAMES
            or sum(sizes) > _MOST_TEXT
            or len(self.host.turns) > _MOST_TURNS
        )

    async def eventually(self, condition: Callable[[], object]) -> bool:
        return await self.within(self.patience, condition)

    async def require(self, condition: Callable[[], object], *, sent: str, expected: str) -> None:
        if not await self.eventually(condition):
            raise Stalled(sent, expected, f"none in {self.patience:g} s")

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
        self.host.expect(question)
        mention: list[Part] = [self.hub.agent.user, " "] if question.chat.is_group else []
        self.hub.say(*mention, question.text, *files, chat=question.chat)
        return question

    async def started(self, question: Question) -> Turn:
        await self.require(
            lambda: question.turn,
            sent="an ordinary message",
            expected="a turn for it",
        )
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
        return await self.started(self.pose(chat, held=True))

    # Commands, and text that looks like one

    async def send(
        self, *parts: Part, chat: Chat | None = None, sender: User | None = None, like: str = ""
    ) -> Outcome:
        """Say something to an idle client, and see what becomes of it.

        If it is `like` a command that was tried before, as many replies are awaited as came then.
        """
        watch = self.watch()
        frame = self.hub.message(parts, chat=chat, sender=sender)
        self.hub.deliver(frame)
        await self.within(self.moment, lambda: watch.replies(chat) or watch.unasked_turns())
        if watch.replies(chat) and like in self.habits.outcomes:
            parts_known = len(self.habits.outcomes[like].replies)
            await self.within(self.moment, lambda: len(watch.replies(chat)) >= parts_known)
        elif watch.replies(chat):
            await self.lull(self.moment / 2)
        if turns := watch.unasked_turns():
            turn = await self.answered(turns[0])
        else:
            turn = await self.ask(chat)
        return Outcome(frame, watch.replies(chat), bool(watch.unasked_turns()), turn)

    async def outcome_of(self, command: str) -> Outcome:
        """What the idle client does with the owner's bare command. It is tried only once."""
        if command not in self.habits.outcomes:
            self.habits.outcomes[command] = await self.send(command)
        return self.habits.outcomes[command]

    async def replies_to(self, *commands: str) -> list[str]:
        """This client's own wording, by which the same reply is known when it comes again."""
        return [reply for each in commands for reply in (await self.outcome_of(each)).replies]

    # The client's life

    async def restart(self, *replayed: Json) -> None:
        await self.client.end()
        self.hub.drop()
        for frame in replayed:
            self.hub.deliver(frame)
        connections = self.hub.gateway.connections
        await self.client.start()
        try:
            await self.connection(connections + 1)
        except Lost as lost:
            raise Lost(f"{lost} when it was restarted") from None

    async def settle(self) -> None:
        """Bring the client back to idle after a scenario that went wrong."""
        self.host.finish_all()
        try:
            await self.ask()
        except Stalled:
            raise Lost("stopped answering") from None

    async def get_acquainted(self) -> None:
        """Learn how the client acts when no command is involved."""
        # What is there before the first message cannot be a transcript, which /new may drop.
        self.notes = sorted(self.state.glob("**/clawchat/**/*.md"))
        opening = Watch(self, since_the_start=True)
        await self._see_through(self.pose())
        await self.within(self.moment, opening.replies)
        ordinary, start = self.watch(), time.monotonic()
        first = await self._see_through(self.pose())
        self.pace = time.monotonic() - start
        running, waiting = await self.hold(), self.pose()
        await self.within(self.glance, self.watch().replies)
        running.finish()
        await self.answered(running)
        self.keeps_sessions = (await self._see_through(waiting)).continues(first)
        self.notices = set(map(wording.gist, ordinary.replies()))
        self.greeting = opening.replies()
        self.plain_prompts = [turn.prompt for turn in self.host.turns]

    async def _see_through(self, question: Question) -> Turn:
        """No command has been sent yet, so a question without an answer breaks no rule."""

        def is_answered() -> bool:
            return bool(question.turn and self.was_sent(question.turn.answer))

        await self.within(2 * self.patience, lambda: is_answered() or self.host.breach)
        if not await self.within(self.moment, is_answered):
            raise BrokenContract(self.host.why_unanswered(question))
        assert question.turn
        self.host.breach = ""  # The client made up for it, as by starting a new session.
        return question.turn
