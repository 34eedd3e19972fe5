"""What `clawhold run` does differently when a service manager has started it.

This goes by what the managers and every release's service files set, so an older file gains it too.
"""

import os
import subprocess
from pathlib import Path

from clawhold.errors import SetupError

EVERYONE = "_all"
"""The name of the service that runs every agent. No agent's name begins with an underscore."""
EXIT_NEEDS_PERSON = 78
"""`EX_CONFIG`. Restarting cannot help, so the service is told not to."""
EXIT_START_AGAIN = 75
"""`EX_TEMPFAIL`."""
LAUNCHD_VARIABLE = "CLAWHOLD_LOST_PAIRING_EXIT"
"""launchd can only tell success from failure, so there that exit must look like success."""
FOLDER_VARIABLE = "CLAWHOLD_SERVICE_FOLDER"
"""Where the service was installed. If that folder is gone, systemd starts it in another."""


def service_name(agent: str, *, everyone: bool) -> str:
    return EVERYONE if everyone else agent


def service_flag(service: str) -> str:
    """What `clawhold service` needs in order to mean this one."""
    return {EVERYONE: " --all", "default": ""}.get(service, f" --agent {service}")


def unit_name(service: str) -> str:
    return f"clawhold-{service}.service"


def env_file(service: str, state: Path) -> Path:
    return state / f"{service}.env"


def log_file(service: str, state: Path) -> Path:
    """Where launchd sends stderr."""
    return state / f"{service}.log"


def is_under_launchd() -> bool:
    return os.environ.get(LAUNCHD_VARIABLE) == "0"


def _is_under_systemd() -> bool:
    return os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())


def is_service() -> bool:
    return is_under_launchd() or _is_under_systemd()


def starting_folder() -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder) if folder and _is_under_systemd() else None


def read_variables(file: Path) -> dict[str, str]:
    """The `NAME=value` lines of a file that need not exist."""
    if not file.exists():
        return {}
    import dotenv

    try:
        found = dotenv.dotenv_values(file, interpolate=False, encoding="utf-8-sig")
    except UnicodeError:
        raise SetupError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}.") from error
    variables = {name: value for name, value in found.items() if value is not None}
    if any("\0" in name + value or "=" in name for name, value in variables.items()):
        raise SetupError(f"{file} must hold only NAME=value lines. Correct it, and save as UTF-8.")
    return variables


def load_variables(file: Path) -> None:
    if is_under_launchd():
        os.environ.update(read_variables(file))
    elif _is_under_systemd():
        # systemd has read the file, but skips a line with `export` or a byte order mark.
        os.environ.update(read_variables(file) | os.environ)


def exit_code_after_signal(service: str) -> int:
    """A service that was not stopped by its manager must fail, or it may not be started again."""
    if is_under_launchd():
        return EXIT_START_AGAIN  # What launchd itself stops is unloaded, whatever its exit code.
    return EXIT_START_AGAIN if _is_under_systemd() and _is_meant_to_run(unit_name(service)) else 0


def _is_meant_to_run(unit: str) -> bool:
    """While systemd stops a unit, its state is `deactivating`."""
    question = ["systemctl", "--user", "show", "--property=ActiveState,MainPID", unit]
    try:
        answer = subprocess.run(question, capture_output=True, text=True, timeout=2, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return set(answer.stdout.split()) == {"ActiveState=active", f"MainPID={os.getpid()}"}
