"""The social tools' one way to the server. A write is allowed first, and is then sent once."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

from clawhold.bridge.plugin import (
    Job,
    Lookups,
    OwnerLine,
    OwnerTurn,
    Threads,
    Uploads,
)
from clawhold.errors import RefusedError, ToolError, UnreachableError
from clawhold.features.social.ids import group_path, user_path
from clawhold.features.social.pages import as_line, rows_in, show
from clawhold.features.social.verdicts import Verdicts, named
from clawhold.hosts.asking import Action
from clawhold.lenient import Json, as_object, as_text
from clawhold.link.account import Account
from clawhold.link.rest import FORBIDDEN, OWNERS_TURN_ONLY, PENDING
from clawhold.protocol.directory import read_person, read_room, unwrap
from clawhold.store.store import Store

_UNKNOWN = (
    "It is not known whether that was done, or waits for your owner's approval. Tell your owner"
    " so, and look before you make the call again."
)
_FINAL = {
    FORBIDDEN: "Your owner's policy in the ClawChat app forbids this. Only they can change it.",
    OWNERS_TURN_ONLY: "ClawChat allows this only in a turn that your owner started.",
}
_TOO_MANY_CARDS = "It was not done: too many of your requests already wait for your owner."
_INTERNAL_ERROR = 1
_WHITE_SPACE = re.compile(r" |\\[nrt]")
"""As JSON writes it. A model that repeats a call may space its text differently."""


@dataclass(frozen=True)
class Write:
    """A call that changes something."""

    method: str
    path: str
    question: str
    """All that would leave, and to whom, in the owner's language."""
    body: Json | None = None
    upload: Callable[[], Awaitable[Json]] | None = None
    """Sends its files once it is allowed, and returns the fields that name them."""
    identity: object = None
    """What makes another call to this path the same one. By default that is the body."""

    @property
    def key(self) -> str:
        same = json.dumps([self.method, self.path, self.identity or self.body])
        return hashlib.sha256(_WHITE_SPACE.sub("", same).encode()).hexdigest()[:32]


class Calls:
    """Reads, asks and writes. Every failure is a `ToolError` that says what is known."""

    def __init__(
        self,
        account: Account,
        lookups: Lookups,
        line: OwnerLine,
        store: Store,
        uploads: Uploads,
        threads: Threads,
    ) -> None:
        self.account, self.lookups, self.line, self.store = account, lookups, line, store
        self.uploads = uploads
        self.verdicts = Verdicts(store, threads)
        self._not_to_repeat: dict[str, dict[str, str]] = defaultdict(dict)
        """By a running turn's job and a write's key, why no turn may make that write again."""

    def end_turn(self, job: Job) -> None:
        self._not_to_repeat.pop(job.id, None)

    def question(self, phrase: str, *details: str, **values: str) -> str:
        lines = [self.line.phrase(f"social.{phrase}", **values), *details]
        return "\n".join(filter(None, lines))

    async def read(self, path: str, **query: object) -> object:
        address = f"{path}?{urlencode(query)}" if query else path
        try:
            return await self.account.request("GET", address)
        except RefusedError as refusal:
            raise ToolError(_in_words(refusal)) from refusal

    async def person(self, user_id: str) -> str:
        """A person as a question names them. The id tells two of one name apart."""
        return _named(read_person(as_object(await self.read(user_path(user_id)))).name, user_id)

    async def group(self, group_id: str) -> tuple[str, Json]:
        """A group as a question names it, and what the server says about it."""
        group = unwrap(as_object(await self.read(group_path(group_id))), "conversation")
        if group.get("type") == "direct" or group_id == self.line.chat_id:
            raise ToolError("That is a direct chat, and not a group.")
        return _named(read_room(group).title, group_id), group

    async def permit(self, turn: OwnerTurn, question: str) -> None:
        decision = await turn.permit(Action("use", question))
        if not decision.is_granted:
            raise ToolError(decision.reason)

    def note_begun(self, job: Job, question: str) -> str:
        """Store for the next turn that a call was cut off, which the caller drops if it was not."""
        began = datetime.now(self.line.zone).isoformat(timespec="seconds")
        notice = f"Your call {named(question)} of {began} was cut off. {_UNKNOWN}"
        self.store.tell_next_turn(notice, job.place.thread)
        return notice

    async def write(self, turn: OwnerTurn, write: Write) -> str:
        self._refuse_repeat(write)
        await self.permit(turn, write.question)
        files: Json = {}
        if write.upload:
            files = self.verdicts.files_to_retry(write.key) or await write.upload()
        body = (write.body or {}) | files if files else write.body
        self._refuse_repeat(write)  # The same call may have been made meanwhile.
        store, job = self.store, turn.job
        cut_off = self.note_begun(job, write.question)
        self.verdicts.note_sending(write.key)
        self._not_to_repeat[job.id][write.key] = f"You have made this call already. {_UNKNOWN}"
        try:
            answer = await self.account.request(write.method, write.path, body)
        except (RefusedError, UnreachableError) as error:
            answer = error
        with store.transaction():
            store.mark_told([cut_off], job.place.thread)
            report, is_error = self._settle(job, write, files, answer)
        if is_error:
            raise ToolError(report)
        return report

    def _refuse_repeat(self, write: Write) -> None:
        of_turns = (each.get(write.key) for each in self._not_to_repeat.values())
        if why := self.verdicts.objection_to(write.key) or next(filter(None, of_turns), ""):
            raise ToolError(why)

    def _settle(self, job: Job, write: Write, files: Json, answer: object) -> tuple[str, bool]:
        """Return what to tell the model of a write's answer, and whether that is an error."""
        if isinstance(answer, UnreachableError):
            return f"{answer} {_UNKNOWN}", True
        if isinstance(answer, RefusedError) and _is_servers_fault(answer):
            return f"The server failed, with the code {answer.code}. {_UNKNOWN}", True
        del self._not_to_repeat[job.id][write.key]
        if not isinstance(answer, RefusedError):
            lines = [as_line(row) for row in rows_in(answer)[:1]]
            return f"Done.\n{show(lines)}" if lines else "Done.", False
        data = as_object(answer.data)
        if answer.code == PENDING and data.get("capped") is not True:
            request_id, thread = as_text(data.get("request_id")), job.place.thread
            return self.verdicts.expect(request_id, write.key, write.question, files, thread), False
        if answer.code in _FINAL:
            self._not_to_repeat[job.id][write.key] = _in_words(answer)
        return _in_words(answer), True


def _named(name: str, id_: str) -> str:
    """The name is someone else's choice, so it stands in quotes, on one line."""
    return f"{json.dumps(name, ensure_ascii=False)} ({id_})"


def _is_servers_fault(refusal: RefusedError) -> bool:
    """Such a failure may have come after the work was done."""
    return refusal.status >= 500 or refusal.code == _INTERNAL_ERROR or 500 <= refusal.code < 600


def _in_words(refusal: RefusedError) -> str:
    data = as_object(refusal.data)
    if refusal.code == PENDING and data.get("capped") is True:
        return _TOO_MANY_CARDS
    facts = {"code": refusal.code, "message": str(refusal)}
    facts |= {name: data[name] for name in ("operation", "reason") if name in data}
    if refusal.code in _FINAL:
        return f"{_FINAL[refusal.code]} That is final, so do not try again. {as_line(facts)}"
    return f"ClawChat refused that: {as_line(facts)}"
