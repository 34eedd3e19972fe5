"""The folders in which guests' turns run.

They are not in the state folder, because the model is told their path.
"""

import hashlib
import shutil
import tempfile
from pathlib import Path


def new_folder(state: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=_prefix(state), ignore_cleanup_errors=True)


def remove_left_over(state: Path) -> None:
    """Remove those of turns that were killed with the bridge. Only for when no turn is running."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix(state)}*"):
        shutil.rmtree(folder, ignore_errors=True)


def _prefix(state: Path) -> str:
    """It differs for each agent, so that none removes the folder of another's running turn."""
    return f"guest-{hashlib.sha256(bytes(state.resolve())).hexdigest()[:12]}-"
