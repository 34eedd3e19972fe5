"""Which speech model is used, and where its files are."""

import importlib.util
import os
from pathlib import Path
from urllib.parse import quote

import platformdirs

from clawhold.errors import SetupError

_NEEDED = ("model.bin", "tokenizer.json")
"""Without the second, faster-whisper would go online for it each time."""


def is_whisper_installed() -> bool:
    return importlib.util.find_spec("faster_whisper") is not None


def usual_model(language: str) -> str:
    """`base` is the quicker one, but good enough only for English."""
    return "base" if language == "en" else "small"


def checked_model(model: str) -> str:
    """A model's name as it is, or its folder as an absolute path."""
    if not model.startswith(("/", "~", ".")):
        return model
    if not holds_model(folder := Path(os.path.expanduser(model)).resolve()):
        raise SetupError(
            f"voice-model is {folder}, which lacks {' or '.join(_NEEDED)}. Name a folder with a"
            " Whisper model in CTranslate2's format, or a model such as small."
        )
    return str(folder)


def holds_model(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _NEEDED)


def folder_of(model: str) -> Path:
    """For a name, this is a link that is made once all of the model has been fetched."""
    if Path(model).is_absolute():
        return Path(model)
    return platformdirs.user_cache_path("clawhold") / "speech" / quote(model, safe="") / "whole"
