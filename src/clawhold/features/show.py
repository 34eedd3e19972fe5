"""`/show`: a file of the project, sent with no model."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from clawhold.bridge.plugin import (
    ChatCommand,
    Feature,
    Reply,
    Threads,
    Timing,
    Uploads,
    inside_workdir,
    may_be_secret,
)
from clawhold.lenient import well_formed
from clawhold.protocol.outgoing import code_span
from clawhold.protocol.quoting import quoted
from clawhold.protocol.typography import as_typed
from clawhold.store.store import Store


class ShowFile(Feature):
    """Keeps the rules of the tool `send_file`."""

    def __init__(self, uploads: Uploads, threads: Threads, store: Store) -> None:
        self._threads = threads
        self._store = store
        self._uploads = uploads

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/show", Timing.AT_ONCE, self._show, takes_text=True)]

    async def _show(self, reply: Reply) -> None:
        phrases, folder = reply.phrases, Path(reply.place.workdir)
        if not reply.text:
            reply.say(phrases.say("show.usage"))
            return
        file = await asyncio.to_thread(_file_meant, folder, reply.text)
        content = await self._uploads.read(file)
        if await asyncio.to_thread(may_be_secret, file, content, folder):
            question = f"{phrases.say('approval.send')}\n{code_span(file.name)}"
            if not (is_wanted := await reply.confirm(question)):
                if is_wanted is not None:
                    reply.say(phrases.say("show.not_sent"))
                return
        fragment = await self._uploads.fragment(file.name, content)
        line = f"Your owner looked at a file: {quoted({'path': well_formed(str(file))})}"
        with self._store.transaction():
            reply.say([fragment])
            self._store.tell_next_turn(line, self._threads.of(reply.place).id)


def _file_meant(folder: Path, text: str) -> Path:
    """The name as it stands if there is such a file, and else without a keyboard's additions."""
    unquoted = text.strip("`\"'“”‘’")
    plain = os.path.expanduser(as_typed(unquoted))
    names = (name for name in (text, unquoted) if os.path.lexists(folder / name))
    return inside_workdir(folder, next(names, plain))
