"""What a scenario plays with: saying things to the client, and waiting for what it does.

That something did *not* happen is shown with a later question. A conversation is served in order,
so once that question is answered, the client is done with all that came before it.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clawhold.check import wording
from clawhold.check.client import Client
from clawhold.check.host import ProbeHost, Question, Turn
from clawhold.check.report import Evidence, Report
from clawhold.hub.hub import Hub, Part
from clawhold.hub.world import Chat, User
from clawhold.lenient import Json

GLANCE = 0.5
"""Seconds given to a mistake to show, where a held turn leaves no room for a later question."""

_MOST_FRAMES = 5000
_MOST_TEXT = 32 * 2**20
_MOST_TURNS = 1000


class Stalled(Exception):
    """The client did not do something without which the scenario cannot go on."""

    def __init__(self, sent: str, expected: str, seen: str) -> None:
        self.evidence = Evidence(sent, expected, seen)


class Lost(Exception):
    """The client is beyond judging. The message completes "The client …"."""


@dataclass(frozen=True)
class Outcome:
    """What came of one message."""

    frame: Json
    replies: list[str]
    reached_host: bool
    turn: Turn
    """The message's own turn if it reached the host, or else that of the next question."""

    @property
    def was_obeyed(self) -> bool:
        return bool(self.replies) and not self.reached_host

    def __str__(self) -> str:
        if not self.reached_host:
            return f"{wording.quote(*self.replies)} and no turn"
        return f"{wording.quote(*self.replies)} and a turn for it" if self.replies else "a turn"


class Watch:
    """What the client has done since this was made."""

    def __init__(self, stage: "Stage", *, since_the_start: bool = False) -> None:
        self._stage = stage
        self._first_message = 0 if since_the_start else len(stage.hub.sent)
        self._first_turn = 0 if since_the_start else len(stage.host.turns)

    def texts(self, chat: Chat | None = None) -> list[str]:
        """Every message to a chat but the notices that come with any turn."""
        chat_id = (chat or self._stage.owner_chat).id
        sent = self._stage.hub.sent[self._first_message :]
        texts = [message.text for message in sent if message.chat_id == chat_id]
        return [text for text in texts if wording.gist(text) not in self._stage.notices]

    def replies(self, chat: Chat | None = None) -> list[str]:
        """What the client said in its own words, leaving out the host's."""
        tokens = [turn.token for turn in self._stage.host.turns]
        return [text for text in self.texts(chat) if not any(token in text for token in tokens)]

    def turns(self) -> list[Turn]:
        return self._stage.host.turns[self._first_turn :]

    def unasked_turns(self) -> list[Turn]:
        return [turn for turn in self.turns() if not turn.question]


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
        patience: float,
    ) -> None:
        self.hub, self.host, self.client, self.report = hub, host, client, report
        self.state = state
        self.patience = patience
        """Seconds to wait for what must happen."""
        self.moment = patience / 5
        """Seconds to wait for what may happen."""
        self.greeting: list[str] = []
        self.notices: set[str] = set()
        """The gist of what this client says with any turn, such as "Working on it"."""
        self.notes: list[Path] = []
        self.keeps_sessions = False
        self.guests: dict[str, Chat] = {}
        """The "friend" chat and the "group", if the client answers there promptly."""
        self._outcomes: dict[str, Outcome] = {}
        self._frame_sizes: list[int] = []

    @property
    def owner_chat(self) -> Chat:
        return self.hub.agent.chat

    # Waiting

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

    def pose(self, chat: Chat | None = None, *, held: bool = False) -> Question:
        """Send an ordinary message. In a group it mentions the agent, which ends any batching."""
        question = Question(chat or self.owner_chat, is_held=held)
        self.host.expect(question)
        mention: list[Part] = [self.hub.agent.user, " "] if question.chat.is_group else []
        self.hub.say(*mention, question.text, chat=question.chat)
        return question

    async def started(self, question: Question) -> Turn:
        await self.require(
            lambda: question.turn,
            sent="an ordinary message",
            expected="a run of $CLAWHOLD_CHECK_TOOL with that message on stdin, and stdin closed",
        )
        assert question.turn
        return question.turn

    async def answered(self, turn: Turn) -> Turn:
        await self.require(
            lambda: self.was_sent(turn.answer),
            sent="an ordinary message",
            expected="a reply with what $CLAWHOLD_CHECK_TOOL printed",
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
        self, *parts: Part, chat: Chat | None = None, sender: User | None = None
    ) -> Outcome:
        """Say something to an idle client, and see what becomes of it."""
        watch = self.watch()
        frame = self.hub.message(parts, chat=chat, sender=sender)
        self.hub.deliver(frame)
        await self.within(self.moment, lambda: watch.replies(chat) or watch.unasked_turns())
        if turns := watch.unasked_turns():
            turn = await self.answered(turns[0])
        else:
            turn = await self.ask(chat)
        return Outcome(frame, watch.replies(chat), bool(watch.unasked_turns()), turn)

    async def outcome_of(self, command: str) -> Outcome:
        """What the idle client does with the owner's bare command. It is tried only once."""
        if command not in self._outcomes:
            self._outcomes[command] = await self.send(command)
        return self._outcomes[command]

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
        await self.ask()
        await self.within(self.moment, opening.replies)
        ordinary = self.watch()
        first, second = await self.hold(), self.pose()
        first.finish()
        await self.answered(first)
        self.keeps_sessions = (await self.answered(await self.started(second))).continues(first)
        self.notices = set(map(wording.gist, ordinary.replies()))
        self.greeting = opening.replies()
