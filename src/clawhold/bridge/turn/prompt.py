"""A turn's prompt: what the model must know, and then the new message. No I/O.

Only the platform's and the owner's words stand as plain text. All that anyone else chose, be it a
name, a title or a message, is a JSON string on one line, so it cannot pass for either.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from clawhold.bridge.queue.job import Job
from clawhold.hosts.host import Received, Sender
from clawhold.lenient import Json
from clawhold.protocol.clipping import clipped
from clawhold.protocol.directory import Person
from clawhold.protocol.messages import Me, Message
from clawhold.protocol.quoting import quoted
from clawhold.protocol.silence import SILENCE_TOKEN
from clawhold.store.inbox import Item, Origin
from clawhold.store.sessions import Note, Session, TranscriptEntry

Sections = dict[str, Iterable[str]]
"""Lines under their headings."""

FROM_OWNER = "## New message from your owner"
FROM_GUESTS = "## New messages"
FROM_SCHEDULE = "## A schedule has come due."
TRANSCRIPT = "## The conversation so far"
OWN_HEADINGS = ("## New m", "## With the", "## Before you", "## Your instr", "## The conv", "## A ")
"""How an owner's prompt can begin, even when a host has cut it short for a title."""

LONGEST_TEXT = 8_000
LONGEST_CONTEXT = 1_500
_BATCH_BUDGET = 48_000
_SHORTEST_CUT = 250
_CONTEXT_BUDGET = 8_000
_TRANSCRIPT_BUDGET = 24_000
_OLD_AFTER = 300

CUT_BY_LIMIT = (
    "A usage limit or an expired login cut your work on the message below short. However often you"
    " see it, it was sent once. It may be partly done: go on from where it stopped, and repeat"
    " nothing that is done."
)
CUT_FOR_SANDBOX = (
    "Your owner answered your last request for permission by letting edits and sandboxed commands"
    " go unasked, and you were restarted for that. That request was neither refused nor carried"
    " out: make it again, inside the sandbox if it can work there. Then go on with the message"
    " below, and repeat nothing that is done."
)
_NO_ONE_WAITS = f"To say nothing, reply with exactly {SILENCE_TOKEN}"
_HEADINGS = {
    Origin.SCHEDULE: f"{FROM_SCHEDULE} {_NO_ONE_WAITS}",
    Origin.TASK: f"## A background task has ended. {_NO_ONE_WAITS}",
}
_NOTES = {
    Note.STOPPED: "Your owner stopped an earlier request. Do not continue it unless asked again.",
    Note.INTERRUPTED: "An earlier request was interrupted and may be partly done. Do not continue"
    " it unless asked again.",
}


@dataclass
class Material:
    """What was fetched for a turn."""

    me: Me
    context: list[Message] = field(default_factory=list)
    people: dict[str, Person] = field(default_factory=dict)
    attachments: dict[str, list[Json]] = field(default_factory=dict)
    """A description of each attachment, by its message's id."""

    def spoken(self, message: Message) -> str:
        """The words of a voice message, if it was transcribed."""
        transcripts = (each.get("transcript") for each in self.attachments.get(message.id, []))
        return "\n".join(filter(None, transcripts))


@dataclass(frozen=True)
class Prompt:
    """What a host is given, and what is to be stored once it has answered."""

    instructions: str
    text: str
    briefing: str
    """A digest of the instructions."""
    notes: frozenset[Note]
    told: Sequence[str]
    context: Sequence[Message]
    entries: Sequence[TranscriptEntry]
    """The new messages as a transcript would hold them."""
    messages: Sequence[Received]
    sender: Sender

    @property
    def stop_note(self) -> str:
        return "\n".join(_NOTES[note] for note in Note if note in self.notes)


def compose(
    job: Job,
    material: Material,
    instructions: str,
    session: Session,
    new_messages: Sections,
    *,
    holds_old_instructions: bool,
    transcript: Sequence[str],
    to_tell: Sequence[str],
    owner_name: str,
) -> Prompt:
    briefing = hashlib.sha256(instructions.encode()).hexdigest()[:16]
    earlier = [
        TranscriptEntry(quoted(_describe(message, material, LONGEST_CONTEXT)), message.id)
        for message in material.context
    ]
    context = _newest(earlier, _CONTEXT_BUDGET)
    so_far = _newest([TranscriptEntry(line) for line in transcript], _TRANSCRIPT_BUDGET)

    sections: Sections = {}
    if holds_old_instructions and session.briefing != briefing:
        sections["## Your instructions are now as follows"] = [instructions]
    sections[TRANSCRIPT] = [entry.line for entry in so_far]
    sections["## Before you go on"] = [
        *(_NOTES[note] for note in Note if note in session.notes),
        *to_tell,
    ]
    sections["## Earlier in this group"] = [entry.line for entry in context]
    sections |= new_messages

    entries = [*context]
    if job.request:
        author = "your owner" if job.is_awaited else f"a {job.origin}"
        entries.append(transcript_entry({"from": author, "text": job.request.text}))
    entries += [transcript_entry(_describe(m, material), m.id) for m in job.messages]
    owner = Sender(material.me.owner_id, owner_name, is_owner=True)
    messages = [_received(message, material, owner) for message in job.messages]
    senders = {message.sender for message in messages} or {owner}
    return Prompt(
        *(instructions, joined(sections), briefing, session.notes, to_tell, material.context),
        *(entries, messages, senders.pop() if len(senders) == 1 else Sender()),
    )


def _received(message: Message, material: Material, owner: Sender) -> Received:
    person = material.people.get(message.sender_id, Person())
    guest = Sender(message.sender_id, person.name, is_agent=person.is_agent)
    text = "\n".join(filter(None, [message.text, material.spoken(message)]))
    quote = message.quote.text if message.quote else ""
    return Received(message.id, owner if guest.id == owner.id else guest, text, quote)


def own_words(job: Job, material: Material, *, for_model: bool = False) -> str:
    """What a job's senders wrote or said, and nothing else."""
    request = job.request.text if job.request else ""
    return "\n".join(filter(None, [request, _words_in_chat(job, material, for_model=for_model)]))


def transcript_entry(fields: Json, message_id: str | None = None) -> TranscriptEntry:
    line = quoted({**fields, "text": clipped(fields["text"], _TRANSCRIPT_BUDGET // 6)})
    return TranscriptEntry(line, message_id)


def from_owner(job: Job, material: Material, now: float) -> Sections:
    """`now` is in seconds, by the hub's clock."""
    described = [_age(message, now) | _describe(message, material) for message in job.messages]
    if job.request:
        described.insert(0, _age(job.request, now))
    extras = [
        {k: v for k, v in fields.items() if k in ("sent", "quoting", "attachments")}
        for fields in described
    ]
    sections: Sections = {"## With the new message": map(quoted, filter(None, extras))}
    if job.request and not job.is_awaited:
        # It has messages if the owner steered an earlier try, which a usage limit cut short.
        steering = [_words_in_chat(job, material, for_model=True)]
        return sections | {_HEADINGS[job.origin]: [job.request.text], FROM_OWNER: steering}
    return sections | {FROM_OWNER: [own_words(job, material, for_model=True) or "(no text)"]}


def _words_in_chat(job: Job, material: Material, *, for_model: bool) -> str:
    texts = (
        text
        for message in job.messages
        for text in (
            message.text_for_model if for_model else message.text,
            material.spoken(message),
        )
    )
    return "\n".join(filter(None, texts))


def from_guests(job: Job, material: Material, now: float) -> Sections:
    """The longest messages are cut further and further, until the batch fits."""
    longest = LONGEST_TEXT
    while True:
        lines = [quoted(_age(m, now) | _describe(m, material, longest)) for m in job.messages]
        if sum(map(len, lines)) <= _BATCH_BUDGET or longest <= _SHORTEST_CUT:
            return {FROM_GUESTS: lines}
        longest //= 2


def _age(item: Item, now: float) -> Json:
    """After a long wait, "now" and "today" in a message may mean another time."""
    seconds = now - item.sent_at / 1000
    if not item.sent_at or seconds < _OLD_AFTER:
        return {}
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    unit = next(unit for unit, length in units.items() if seconds >= 2 * length)
    return {"sent": f"{round(seconds / units[unit])} {unit} ago"}


def _describe(message: Message, material: Material, longest: int = LONGEST_TEXT) -> Json:
    me = material.me

    def who(user_id: str) -> Json:
        person = material.people.get(user_id, Person())
        role = {me.owner_id: "your owner", me.user_id: "you"}.get(user_id)
        role = role or ("another agent" if person.is_agent else "a guest")
        return {"from": role, "name": person.name} if person.name else {"from": role}

    fields = who(message.sender_id)
    if message.in_group and message.mentions:
        fields["mentions"] = "you" if message.addresses(me) else "only others"
    if (quote := message.quote) and quote.text:
        # A quote is whatever its sender's app put there, so only the owner's says whose it is.
        author = who(quote.author_id) if message.sender_id == me.owner_id else {}
        fields["quoting"] = author | {"text": clipped(quote.text, longest)}
    if message.attachments:
        unfetched = [{"name": attachment.name[:100]} for attachment in message.attachments[:10]]
        fields["attachments"] = material.attachments.get(message.id, unfetched)
    return fields | {"text": clipped(message.text, longest)}


def _newest(entries: Sequence[TranscriptEntry], budget: int) -> list[TranscriptEntry]:
    kept: list[TranscriptEntry] = []
    for entry in reversed([entry for entry in entries if len(entry.line) <= budget]):
        if (budget := budget - len(entry.line)) < 0:
            break
        kept.append(entry)
    return kept[::-1]


def joined(sections: Mapping[str, Iterable[str]]) -> str:
    """With one join, since each copies what may be megabytes."""
    bodies = {title: list(filter(None, lines)) for title, lines in sections.items()}
    lines = [line for title, body in bodies.items() if body for line in ("", title, *body)]
    return "\n".join(lines[1:])
