"""The project's pictures that the agent shows in Markdown, which the chat could not load."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Awaitable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from clawhold.bridge.plugin import (
    Feature,
    Job,
    OwnerLine,
    Tasks,
    Threads,
    Uploads,
    inside_workdir,
    may_be_secret,
)
from clawhold.errors import ToolError
from clawhold.hosts.host import Answer, Event, Said
from clawhold.lenient import Json, well_formed
from clawhold.protocol.outgoing import code_span, error_block

_SEARCHED = 20_000
"""Characters. A longer reply comes as a file, where no image would show."""
_MOST_IN_A_TEXT = 10
_SENT_WITHIN = 60
"""The thread's next turn waits for this."""


def local_images(markdown: str) -> list[str]:
    """The paths of its images, but for those on the web or in code. Call this in a thread."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt()
    parser.validateLink = lambda _: True  # type: ignore[method-assign,assignment]
    tokens = (token for block in parser.parse(markdown) for token in block.children or ())
    sources = (str(token.attrs["src"]) for token in tokens if token.type == "image")
    paths = (each.removeprefix("file://").removeprefix("sandbox:") for each in sources)
    local = (each for each in paths if each and "://" not in each and not each.startswith("data:"))
    return list(dict.fromkeys(map(unquote, local)))


@dataclass
class _Sending:
    """One turn's images."""

    tasks: list[asyncio.Task[None]] = field(default_factory=list)
    in_order: asyncio.Lock = field(default_factory=asyncio.Lock)
    digests: set[bytes] = field(default_factory=set)


class MarkdownImages(Feature):
    """Sends each after its text, if the tool `send_file` would send it unasked."""

    def __init__(self, line: OwnerLine, threads: Threads, uploads: Uploads, tasks: Tasks) -> None:
        self._line = line
        self._threads = threads
        self._uploads = uploads
        self._tasks = tasks
        self._by_job: dict[str, _Sending] = {}

    def see(self, job: Job, event: Event) -> None:
        if isinstance(event, Said | Answer):
            self.send_those_in(job, event.text)

    def send_those_in(self, job: Job, text: str) -> None:
        if "![" in (text := text[:_SEARCHED]):
            sending = self._by_job.setdefault(job.id, _Sending())
            sending.tasks.append(self._tasks.spawn(self._send(job, well_formed(text), sending)))

    @contextlib.asynccontextmanager
    async def around_question(self, job: Job) -> AsyncIterator[None]:
        """The question may be about the picture."""
        await self._until_sent(job)
        yield

    def stop_work_of(self, job: Job) -> Sequence[Awaitable[int]]:
        for task in self._by_job.pop(job.id, _Sending()).tasks:
            task.cancel()
        return ()

    async def after_turn(self, job: Job) -> None:
        await self._until_sent(job)
        self._by_job.pop(job.id, None)

    async def _until_sent(self, job: Job) -> None:
        if sending := self._by_job.get(job.id):
            await asyncio.wait(sending.tasks, timeout=_SENT_WITHIN)

    async def _send(self, job: Job, text: str, sending: _Sending) -> None:
        folder, thread = self._threads.folder(job.place), job.place.thread
        async with sending.in_order:
            for path in (await asyncio.to_thread(local_images, text))[:_MOST_IN_A_TEXT]:
                content: str | list[Json]
                try:
                    content = await self._upload(folder, path, sending.digests)
                except (ToolError, OSError) as error:
                    not_sent = self._line.phrase("show.no_image", name=code_span(path))
                    content = f"{not_sent}\n{error_block(error)}"
                if content:
                    self._line.outbox.post(
                        job.chat_id, content, job_id=job.id, thread=thread, for_model=""
                    )

    async def _upload(self, folder: Path, path: str, sent: set[bytes]) -> list[Json]:
        """Nothing for a picture that this turn has already sent."""
        content = await self._uploads.read(file := inside_workdir(folder, path))
        if await asyncio.to_thread(may_be_secret, file, content, folder):
            raise ToolError("It is no picture, and is hidden or looks like credentials.")
        if (digest := (await asyncio.to_thread(hashlib.sha256, content)).digest()) in sent:
            return []
        sent.add(digest)
        return [await self._uploads.fragment(file.name, content)]
