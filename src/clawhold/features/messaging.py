"""The tools with which the agent speaks in the owner chat before its reply."""

import asyncio
import hashlib

from clawhold.bridge.plugin import (
    Feature,
    OwnerLine,
    OwnerTurn,
    Posted,
    Uploads,
    inside_workdir,
    may_be_secret,
    tool,
)
from clawhold.errors import ToolError
from clawhold.features.images import MarkdownImages
from clawhold.hosts.asking import Action
from clawhold.hosts.showing import short_path
from clawhold.protocol import frames

_ACCEPTED_WITHIN = 60
_LONGEST_EMOJI = 64


class Messaging(Feature):
    """Files, interim messages and reactions. A tool's docstring is what the model reads."""

    def __init__(self, line: OwnerLine, uploads: Uploads, images: MarkdownImages) -> None:
        self._line = line
        self._uploads = uploads
        self._images = images

    @tool
    async def send_file(self, turn: OwnerTurn, path: str) -> str:
        """Send a file or image from inside the working folder to your owner's chat."""
        file = inside_workdir(turn.workdir, path)
        # Read first, so that a yes is for these very bytes.
        content = await self._uploads.read(file)
        if await asyncio.to_thread(may_be_secret, file, content, turn.workdir):
            digest = (await asyncio.to_thread(hashlib.sha256, content)).hexdigest()[:16]
            detail = f"{short_path(file, turn.workdir)}\n{len(content):,} bytes, #{digest}"
            if not (decision := await turn.permit(Action("send", detail))).is_granted:
                raise ToolError(decision.reason)
        fragment = await self._uploads.fragment(file.name, content)
        return await delivery_of(turn.voice.send([fragment]))

    @tool
    async def send_message(self, turn: OwnerTurn, text: str) -> str:
        """Send your owner a message now, while you go on working. Not for your final reply."""
        if not text.strip() or turn.voice.is_silence(text):
            raise ToolError("Nothing was sent: the text is empty.")
        self._images.send_those_in(turn.job, text)
        return await delivery_of(turn.voice.send(text))

    @tool
    async def react(self, turn: OwnerTurn, emoji: str) -> str:
        """React with one emoji to the message that you are answering."""
        check_emoji(emoji)
        if not turn.job.messages:
            raise ToolError("This turn did not come from the chat, so it has no message.")
        reaction = frames.reaction(turn.job.chat_id, turn.job.messages[-1].id, emoji)
        if not self._line.outbox.send_now(reaction):
            raise ToolError("The chat is not connected now.")
        return "The reaction is on its way."


def check_emoji(emoji: str) -> None:
    if not 0 < len(emoji.encode()) <= _LONGEST_EMOJI:
        raise ToolError("A reaction is one emoji.")


async def delivery_of(posted: Posted) -> str:
    """Wait for the hub to accept a message, and return what to tell the model."""
    await asyncio.wait([posted.acceptance], timeout=_ACCEPTED_WITHIN)
    if not posted.acceptance.done():
        return "It is queued, and will be sent when the chat answers. Do not send it again."
    if posted.acceptance.result() is None:
        was_split = len(posted.message_ids) > 1
        partly = " It was split, so its first parts may have arrived." if was_split else ""
        raise ToolError(f"The chat refused it.{partly}")
    return "Sent."
