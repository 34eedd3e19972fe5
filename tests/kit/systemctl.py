"""A stand-in for `systemctl`, `journalctl` and `loginctl`, which runs the unit and no more.

Arguments: its own folder, the program that it plays, and that program's arguments.
"""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

AS_MAIN_PROCESS = ("sh", "-c", 'export SYSTEMD_EXEC_PID=$$; exec "$@"', "sh")


def values(unit, key):
    lines = (line.partition("=") for line in unit.splitlines())
    return [value.replace("%%", "%") for name, _, value in lines if name == key]


def variables(unit):
    return dict(shlex.split(each)[0].split("=", 1) for each in values(unit, "Environment"))


def main_pid(folder):
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(int((folder / "pid").read_text()))
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.pid
    return 0


def stop(folder):
    if pid := main_pid(folder):
        os.kill(pid, signal.SIGKILL)
    while main_pid(folder):
        time.sleep(0.02)
    (folder / "pid").unlink(missing_ok=True)


def start(folder, name):
    unit = Path.home().joinpath(".config/systemd/user", name).read_text()
    [line], [workdir] = values(unit, "ExecStart"), values(unit, "WorkingDirectory")
    workdir = workdir.removeprefix("-")
    with (folder / "journal").open("a") as journal:
        process = subprocess.Popen(
            [*AS_MAIN_PROCESS, *shlex.split(line.replace("$$", "$"))],
            env={"HOME": str(Path.home()), **variables(unit)},
            cwd=workdir if Path(workdir).is_dir() else "/",
            stdin=subprocess.DEVNULL,
            stdout=journal,
            stderr=journal,
        )
    (folder / "pid").write_text(str(process.pid))


def play(folder, program, *arguments):
    if program == "journalctl":
        print((folder / "journal").read_text())
    elif program == "loginctl":
        print("Linger=yes" if (folder / "linger").exists() else "Linger=no")
    elif "show" in arguments:
        print(f"MainPID={main_pid(folder)}")
    else:
        with (folder / "calls").open("a") as calls:
            print(*arguments[1:], file=calls)
        if "restart" in arguments or "--now" in arguments:
            stop(folder)
        if "restart" in arguments:
            start(folder, arguments[-1])


if __name__ == "__main__":
    play(Path(sys.argv[1]), *sys.argv[2:])
