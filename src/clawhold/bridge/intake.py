"""An inbound message's first steps: filter, record, recognise. Nothing here waits."""

from clawhold.bridge.chats import Chats
from clawhold.bridge.feature import Timing
from clawhold.bridge.guests.trimming import LONGEST_ID, has_usable_ids
from clawhold.bridge.job import Stop
from clawhold.bridge.questions.reply import Reply
from clawhold.bridge.services import Services
from clawhold.bridge.status import status
from clawhold.commands.recognition import Command, Verdict, bare_text, recognise
from clawhold.lenient import as_text
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Dropped, Message, filter_frame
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

    def __init__(self, services: Services, chats: Chats) -> None:
        self._services = services
        self._store = services.store
        self._chats = chats
        self._hints = dict(_SWITCHED_OFF)

    def take(self, frame: Frame) -> None:
        services, options = self._services, self._services.options
        message = filter_frame(frame, services.me, friends=options.friends, groups=options.groups)
        if isinstance(message, Dropped):
            if hint := self._hints.pop(message, None):
                services.log.warning(hint)
            return
        if 0 < message.sent_at < self._store.horizon.value:
            return
        if not (message.is_owner_chat(services.me) or self._is_fit_to_record(message)):
            return
        services.outbox.saw_life(message.chat_id)
        with self._store.transaction():
            if not self._mark_handled(message):
                self._take_again(message)
            elif not frame.is_whole:
                if not message.in_group:
                    why = "too_many_parts" if frame.is_crowded else "too_big"
                    self._reply(message, services.phrases.say(f"queue.{why}"))
            else:
                self._route(message)

    def recall(self, frame: Frame) -> None:
        """It leaves a tombstone, for the recall may come before its message."""
        services, target = self._services, as_text(frame.payload.get("target_message_id"))
        if not target:
            return
        entry = self._store.inbox.find(target)
        chat_id = frame.chat_id or (entry.item.chat_id if entry else services.me.owner_chat)
        with self._store.transaction():
            if chat_id == services.me.owner_chat:
                self._store.inbox.mark_handled(target, frame.emitted_at)
            elif services.options.has_guests and max(len(chat_id), len(target)) <= LONGEST_ID:
                services.guests.mark_handled(_tombstone(chat_id, target), frame.emitted_at)
            self._chats.recall(chat_id, target)

    def _is_fit_to_record(self, message: Message) -> bool:
        """For a guest's message."""
        return (
            has_usable_ids(message)
            and not 0 < message.sent_at < self._store.guests_horizon.value
            and not self._store.inbox.is_handled(_tombstone(message.chat_id, message.id))
        )

    def _mark_handled(self, message: Message) -> bool:
        if message.is_owner_chat(self._services.me):
            return self._store.inbox.mark_handled(message.id, message.sent_at)
        return self._services.guests.mark_handled(message.id, message.sent_at)

    def _take_again(self, message: Message) -> None:
        entry = self._store.inbox.find(message.id)
        first = entry and entry.item
        if not isinstance(first, Message) or not first.provisional or message.provisional:
            return
        is_same_voice = (first.chat_id, first.sender_id) == (message.chat_id, message.sender_id)
        if is_same_voice and recognise(message, self._services.me) is Verdict.ORDINARY:
            self._chats.revise(message.id, message)

    def _route(self, message: Message) -> None:
        services = self._services
        conversation, kind = self._chats.conversation(message.chat_id), "message"
        verdict = recognise(message, services.me)
        services.last_words.note(message.chat_id, message.id)
        if isinstance(verdict, Command):
            kind = verdict.words[0]
        services.log.info("%s: received %s", services.label(message.chat_id), kind)
        if message.is_owner_chat(services.me) and self._take_for_host_command(message, verdict):
            return
        match verdict:
            case Command.STOP:
                self._stop(message)
            case Command.STATUS:
                self._reply(message, status(services, conversation))
            case Command.HELP:
                self._chats.accept(message, verdict)
            case Command.NEW:
                self._accept(message, verdict)
            case Verdict.ORDINARY:
                if not (message.is_owner_chat(services.me) and conversation.take_answer(message)):
                    self._accept(message)

    def _stop(self, message: Message) -> None:
        """A stop that has something to end replies for itself, once that is gone."""
        phrases, has_attachment = self._services.phrases, bool(message.attachments)
        result = self._chats.conversation(message.chat_id).stop(has_attachment=has_attachment)
        idle = " ".join(
            [phrases.nothing_running(), *self._services.features.remarks_on_idle_stop()]
        )
        replies = {Stop.IDLE: idle, Stop.IMPOSSIBLE: phrases.cannot_stop()}
        if result.done() and (reply := replies.get(result.result())):
            self._reply(message, phrases.without_attachment(reply) if has_attachment else reply)

    def _take_for_host_command(self, message: Message, verdict: Command | Verdict) -> bool:
        """Take the owner's message if it is a host command, or the answer to one's list."""
        services = self._services
        _, text = bare_text(message, services.me)
        command = services.features.commands().get(text[:50].lower())
        only_looks = command.timing is Timing.AT_ONCE if command else verdict is Command.STATUS
        if services.menu.take(message, text, only_looks=only_looks):
            return True
        if not command:
            return False
        match command.timing:
            case Timing.AT_ONCE:
                self._store.after_commit(lambda: services.tasks.spawn(Reply(services).run(command)))
            case Timing.QUEUED:
                self._chats.accept(message, command.word)
            case Timing.AS_TURN:
                self._accept(message)
        return True

    def _accept(self, message: Message, command: Command | None = None) -> None:
        self._chats.accept(message, command)
        if message.is_owner_chat(self._services.me):
            self._services.pause.lift()

    def _reply(self, message: Message, text: str) -> None:
        self._services.outbox.post(message.chat_id, text, Ordering.AT_ONCE)
