"""What is left to do when another installation has taken the agent over."""

import asyncio

from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.tasks import Tasks
from clawhold.link.link import Link
from clawhold.protocol.frames import Frame
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span
from clawhold.store.inbox import State
from clawhold.store.store import Store

_SENDS_WITHIN = 5
_MOST_NAMED = 20


def drop_what_waits(store: Store, line: OwnerLine) -> None:
    """By the time of a `reclaim`, these may have been recalled, or done on the other computer."""
    waiting = [e.item for e in store.inbox.unfinished() if e.state in (State.HELD, State.WAITING)]
    messages = [item for item in waiting if isinstance(item, Message)]
    owners = [message for message in messages if message.chat_id == line.chat_id]
    with store.transaction():
        store.inbox.remove(messages)
        if owners:
            names = (
                code_span(each.text or each.attachments[0].name) for each in owners[:_MOST_NAMED]
            )
            heading = line.phrase("loss.taken_over", count=len(owners))
            line.say("\n- ".join([heading, *names]), for_model="")


async def send_the_rest(link: Link, line: OwnerLine, tasks: Tasks) -> None:
    """Empty the outbox as a second device. What does not go out now does after a `reclaim`."""
    if line.outbox.is_empty.is_set():
        return
    connection = tasks.spawn_watched(link.run_as_second_device(_Sender(line)))
    sent = tasks.spawn_watched(line.outbox.is_empty.wait())
    await asyncio.wait(
        [connection, sent], timeout=_SENDS_WITHIN, return_when=asyncio.FIRST_COMPLETED
    )


class _Sender:
    """Hears only the hub's answers to the outbox. The messages are the other installation's."""

    def __init__(self, line: OwnerLine) -> None:
        self._line = line

    def on_connected(self) -> None:
        self._line.outbox.on_connected()

    def on_frame(self, frame: Frame) -> None:
        if frame.event == "message.ack":
            self._line.outbox.on_ack(frame)
        elif frame.event == "message.error":
            self._line.outbox.on_error(frame, self._line.chat_id)

    async def flush(self) -> None:
        """Nothing is received."""
