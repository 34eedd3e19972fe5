"""An inbound message's first steps: filter, record, and decide once whose it is. Nothing waits."""

import logging
from collections import Counter

from clawhold.bridge.asking.questions import Questions
from clawhold.bridge.guests.chats import GuestChats
from clawhold.bridge.guests.trimming import LONGEST_ID, as_context, has_usable_ids, trimmed
from clawhold.bridge.lookups import Lookups
from clawhold.bridge.options import Options
from clawhold.bridge.owner.chat import OwnerChat
from clawhold.commands.recognition import Verdict, recognise
from clawhold.lenient import as_text
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Dropped, Message, filter_frame
from clawhold.protocol.reactions import read_thumb
from clawhold.store.inbox import Entry, Item, State
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering

_SWITCHED_OFF = {
    Dropped.FRIENDS_OFF: "dropped a message from a friend; to answer friends, run with --friends",
    Dropped.GROUPS_OFF: "dropped a message in a group; to answer in groups, run with --groups",
}


def _tombstone(chat_id: str, message_id: str) -> str:
    """A recall in a guest's chat must not keep a message in another chat from running."""
    return f"recalled in {chat_id}: {message_id}"


class Intake:
    """Decides, in one transaction for each frame, what an inbound message sets off."""

    def __init__(
        self,
        owner: OwnerChat,
        guests: GuestChats,
        store: Store,
        lookups: Lookups,
        questions: Questions,
        options: Options,
        log: logging.Logger,
    ) -> None:
        self._owner, self._guests = owner, guests
        self._store, self._lookups = store, lookups
        self._questions, self._line = questions, questions.line
        self._options, self._log = options, log
        self._hints = dict(_SWITCHED_OFF)

    def read(self, frame: Frame) -> Message | Dropped:
        options = self._options
        return filter_frame(frame, self._lookups.me, friends=options.friends, groups=options.groups)

    def take(self, frame: Frame) -> None:
        if thumb := read_thumb(frame, self._lookups.me):
            self._questions.take_reaction(thumb)
            return
        store, message = self._store, self.read(frame)
        if isinstance(message, Dropped):
            if hint := self._hints.pop(message, None):
                self._log.warning(hint)
            return
        is_owners = message.is_owner_chat(self._lookups.me)
        if 0 < message.sent_at < store.cutoff.value or not (is_owners or self._may_record(message)):
            return
        self._line.outbox.saw_life(message.chat_id)
        if is_owners:
            self._guests.caps.owner_first.hold()
        mark_handled = store.inbox.mark_handled if is_owners else self._guests.caps.mark_handled
        with store.transaction():
            if not mark_handled(message.id, message.sent_at):
                self._take_again(message)
            elif frame.is_whole:
                (self._owner if is_owners else self._guests).take(message)
            elif not message.in_group:
                text = self._line.phrase(
                    f"queue.{'too_many_parts' if frame.is_crowded else 'too_big'}"
                )
                self._line.outbox.post(message.chat_id, text, Ordering.AT_ONCE)

    def recall(self, frame: Frame) -> None:
        """Keep a message out of every later prompt. The recall may come before its message."""
        store, target = self._store, as_text(frame.payload.get("target_message_id"))
        if not target:
            return
        entry = store.inbox.find(target)
        chat_id = frame.chat_id or (entry.item.chat_id if entry else self._line.chat_id)
        with store.transaction():
            if chat_id == self._line.chat_id:
                store.inbox.mark_handled(target, frame.emitted_at)
                queues = [thread.queue for thread in self._owner.threads]
                for thread in self._owner.threads.others:
                    store.sessions.remove_from_transcript(thread.id, target)
            else:
                if self._options.has_guests and max(len(chat_id), len(target)) <= LONGEST_ID:
                    self._guests.caps.mark_handled(_tombstone(chat_id, target), frame.emitted_at)
                queues = [self._guests.queue(chat_id)]
            store.sessions.remove_from_transcript(chat_id, target)
            if entry and entry.item.chat_id == chat_id:
                for job in filter(None, (queue.current for queue in queues)):
                    job.recalled.add(target)
                self._revise(entry, None)

    def recover(self) -> None:
        """Hand each chat what was unfinished when the bridge last went down."""
        entries = self._store.inbox.unfinished()
        waiting = Counter(entry.item.chat_id for entry in entries if entry.state is State.WAITING)
        jobs: dict[str, tuple[Entry, list[Item]]] = {}
        for entry in entries:
            jobs.setdefault(entry.job or entry.item.id, (entry, []))[1].append(entry.item)
        for entry, items in jobs.values():
            chat = self._owner if entry.item.chat_id == self._line.chat_id else self._guests
            chat.recover(entry, items, waiting[entry.item.chat_id])

    def _may_record(self, guests: Message) -> bool:
        return (
            has_usable_ids(guests)
            and not 0 < guests.sent_at < self._store.guests_cutoff.value
            and not self._store.inbox.is_handled(_tombstone(guests.chat_id, guests.id))
        )

    def _take_again(self, message: Message) -> None:
        """A merged stream is replaced by its author's final message."""
        entry = self._store.inbox.find(message.id)
        if not (entry and isinstance(first := entry.item, Message) and first.provisional):
            return
        is_same_voice = (first.chat_id, first.sender_id) == (message.chat_id, message.sender_id)
        is_ordinary = recognise(message, self._lookups.me) is Verdict.ORDINARY
        if is_same_voice and is_ordinary and not message.provisional:
            self._revise(entry, message)

    def _revise(self, entry: Entry, new: Message | None) -> None:
        """Replace or remove a message, unless it has reached a host."""
        old, me = entry.item, self._lookups.me
        if entry.state in (State.RUNNING, State.STOPPING):
            return
        if old.chat_id == me.owner_chat:
            self._owner.revise(old.id, new)
        else:
            new = new and (as_context if entry.state is State.CONTEXT else trimmed)(new, me)
            self._guests.revise(old.chat_id, old.id, new)
        if new:
            self._store.inbox.replace(new)
        else:
            self._store.inbox.remove([old])
