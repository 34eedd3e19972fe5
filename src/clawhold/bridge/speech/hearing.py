"""Listening to the owner's voice messages, and telling them what came of it."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from clawhold.bridge.options import Limits, Options
from clawhold.bridge.sending.line import OwnerLine
from clawhold.bridge.speech.models import is_whisper_installed, usual_model
from clawhold.bridge.speech.transcribers import Whisper, transcribe_with
from clawhold.bridge.tasks import Tasks
from clawhold.hosts.host import HostError, SurvivorsError
from clawhold.lenient import Json
from clawhold.protocol.messages import Message
from clawhold.protocol.outgoing import code_span, error_block, quote_block

DEAF = "You cannot hear audio."

Tell = Callable[[str], object]


def is_only_speech(message: Message) -> bool:
    return not message.text and {each.kind for each in message.attachments} == {"audio"}


class Hearing:
    """Uses the owner's `transcribe` command, or else faster-whisper if that is installed."""

    def __init__(self, options: Options, limits: Limits, line: OwnerLine, tasks: Tasks) -> None:
        self._options = options
        self._limits = limits
        self._line = line
        self._whisper = Whisper(tasks, limits.speech_idle)

    async def listen(
        self, message: Message, descriptions: Sequence[Json], workdir: Path, tell: Tell
    ) -> str:
        """Add to each downloaded recording's description its words, or why there are none."""
        for attachment, description in zip(message.attachments, descriptions, strict=False):
            if attachment.kind == "audio":
                description |= await self._listen(description, workdir, tell)
        if words := "\n".join(each["transcript"] for each in descriptions if "transcript" in each):
            # A mishearing should show before the agent has acted on it for long.
            tell(f"{self._line.phrase('turn.heard')}\n{quote_block(words)}")
        return words

    async def close(self) -> None:
        await self._whisper.close()

    async def _listen(self, recording: Json, workdir: Path, tell: Tell) -> Json:
        phrase, command = self._line.phrase, self._options.transcribe
        if not (command or is_whisper_installed()):
            tell(phrase("speech.off"))
            return {"problem": DEAF}
        try:
            if "problem" in recording:
                raise HostError(recording["problem"])
            file = Path(recording["path"])
            words = await (
                transcribe_with(command, file) if command else self._by_whisper(file, workdir, tell)
            )
        except SurvivorsError:
            raise
        except (HostError, TimeoutError) as error:
            cause = HostError(str(error) or "It timed out.")
            tell(f"{phrase('speech.failed')}\n{error_block(cause)}")
            return {"problem": f"{DEAF} Transcribing it failed: {cause}"}
        if not words:
            tell(phrase("speech.no_words"))
        return {"transcript": words} if words else {"problem": "No words were heard in it."}

    async def _by_whisper(self, file: Path, workdir: Path, tell: Tell) -> str:
        language = re.split("[-_]", self._line.locale().lower())[0] or "en"
        model = self._options.voice_model or usual_model(language)
        told_at: float | None = None

        def on_fetched(size: int) -> None:
            nonlocal told_at
            if told_at is None:
                tell(self._line.phrase("speech.fetching", model=code_span(model)))
            elif time.monotonic() - told_at >= self._limits.fetch_progress:
                tell(self._line.phrase("speech.fetched", megabytes=size // 10**6))
            else:
                return
            told_at = time.monotonic()

        return await self._whisper.transcribe(file, workdir, model, language, on_fetched)
