"""The process that holds faster-whisper: a JSON line in for each recording, and some lines out."""

import contextlib
import functools
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import filelock
from faster_whisper import WhisperModel, decode_audio, download_model

from clawhold.bridge.speech.hotwords import hotwords
from clawhold.bridge.speech.models import folder_of, holds_model

_SURE_OF_LANGUAGE = 0.7
_LOOK_AT_DOWNLOAD_EVERY = 0.5


def main() -> None:
    for line in sys.stdin:
        try:
            _transcribe(**json.loads(line))
        except Exception as error:
            _report(error=f"{type(error).__name__}: {error}")
        else:
            _report(is_done=True)


def _transcribe(file: str, workdir: str, model: str, language: str) -> None:
    audio, whisper = decode_audio(file), _load(model)
    transcribe = functools.partial(
        whisper.transcribe,
        audio,
        hotwords=", ".join(hotwords(Path(workdir))),
        # Whisper makes words up for silence, and goes on repeating what it has misheard once.
        vad_filter=True,
        condition_on_previous_text=False,
    )
    segments, found = transcribe()
    # A word or two do not show their language. No segment has been worked out yet.
    is_in_doubt = found.language != language and found.language_probability < _SURE_OF_LANGUAGE
    if is_in_doubt and language in whisper.supported_languages:
        segments, _ = transcribe(language=language)
    for segment in segments:
        _report(words=segment.text)


@functools.lru_cache(maxsize=1)
def _load(model: str) -> WhisperModel:
    folder = folder_of(model)
    if not (Path(model).is_absolute() or holds_model(folder)):
        _fetch_with_progress(model, folder)
    return WhisperModel(str(folder), device="cpu", compute_type="int8")


def _fetch_with_progress(model: str, link: Path) -> None:
    """The library tells nothing while it downloads, so its folder is watched."""
    _report(fetched=0)
    with ThreadPoolExecutor() as thread:
        fetching, reported = thread.submit(_fetch, model, link), 0
        while wait([fetching], _LOOK_AT_DOWNLOAD_EVERY).not_done:
            with contextlib.suppress(FileNotFoundError):  # A file is renamed once it is whole.
                size = sum(file.lstat().st_size for file in link.parent.rglob("*"))
                if size != reported:
                    _report(fetched=(reported := size))
        fetching.result()


def _fetch(model: str, link: Path) -> None:
    """All agents share the folder. What a stopped download has left in it is removed."""
    with filelock.FileLock(f"{link.parent}.lock"):
        if not holds_model(link):
            shutil.rmtree(link.parent, ignore_errors=True)
            link.symlink_to(download_model(model, cache_dir=str(link.parent)))


def _report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)  # noqa: T201


if __name__ == "__main__":
    main()
