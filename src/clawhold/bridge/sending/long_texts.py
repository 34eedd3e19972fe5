"""A text that would fill the chat comes as its beginning, and then whole as a file."""

import asyncio
import contextlib
import itertools
import secrets
from collections.abc import Callable
from pathlib import Path

from clawhold.bridge.options import Limits
from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import RefusedError, UnreachableError
from clawhold.lenient import Json
from clawhold.link.account import Account
from clawhold.link.media import upload
from clawhold.protocol.frames import text_fragment
from clawhold.protocol.outgoing import LONGEST_MESSAGE, LONGEST_TEXT
from clawhold.protocol.splitting import split_markdown

_MOST_MESSAGES = 5
_UPLOAD_WAITS = (0, 1, 4)


class LongTexts:
    """Turns a text into the parts to send, and uploads the part that is a file."""

    def __init__(
        self, account: Account, folder: Path, limits: Limits, phrases: Callable[[], Phrasebook]
    ) -> None:
        self._account = account
        self._folder = folder / "attachments"
        self._most = limits.reply_parts
        self._phrases = phrases

    def parts(self, text: str, *, may_use_file: bool) -> list[Json | Path]:
        """The parts that follow a file are sent only if its upload fails."""
        kept = text[: self._most * LONGEST_MESSAGE]
        texts = list(itertools.islice(split_markdown(kept), self._most + 1))
        is_cut = len(texts) > self._most or len(kept) < len(text)
        if is_cut:
            texts[self._most - 1 :] = [self._phrases().say("turn.cut")]
        parts: list[Json | Path] = [*map(text_fragment, texts)]
        if may_use_file and (is_cut or len(texts) > _MOST_MESSAGES):
            with contextlib.suppress(OSError):  # On a full disk, the messages have to do.
                parts.insert(min(1, len(parts) - 1), self._save(text))
        return parts

    async def upload(self, file: Path) -> Json | None:
        """Return the file's fragment, or None if it cannot be had."""
        for wait in _UPLOAD_WAITS:
            await asyncio.sleep(wait)
            try:
                with contextlib.suppress(UnreachableError):
                    return await upload(self._account, file.name, file.read_bytes())
            except (OSError, RefusedError):
                break
        return None

    def _save(self, text: str) -> Path:
        if len(text) > LONGEST_TEXT:
            text = f"{text[:LONGEST_TEXT]}\n\n{self._phrases().say('turn.cut')}"
        (folder := self._folder / secrets.token_hex(6)).mkdir(mode=0o700, parents=True)
        (file := folder / "reply.md").write_text(text, encoding="utf-8")
        return file
