"""A real stop through the keeper, to see what `/stop` can do on this machine."""

import asyncio
import contextlib
import sys
from pathlib import Path

import psutil

from clawhold.errors import SetupError
from clawhold.hosts.host import HostError, SurvivorsError
from clawhold.hosts.process.process import Process, environment
from clawhold.hosts.process.strays import is_alive

ORDINARY = ("the host itself", "a child of the host")
_ESCAPED = ("a child in a session of its own", "an orphan that also cleared its environment")

_STUBBORN_TOOL = """
import os, signal, subprocess, time
nap = ["/bin/sleep", "60"]
print(os.getpid(), subprocess.Popen(nap).pid, subprocess.Popen(nap, start_new_session=True).pid,
      end=" ", flush=True)
# A keeper that searches may notice this orphan, or may not. The drill shows the worse case.
os.kill(os.getppid(), signal.SIGSTOP)
if (parent := os.fork()) == 0:
    print(subprocess.Popen(nap, start_new_session=True, env={}).pid, end="", flush=True)
    os._exit(0)
os.waitpid(parent, 0)
os.kill(os.getppid(), signal.SIGCONT)
print(flush=True)
time.sleep(60)
"""


async def survivors_of_a_stop() -> list[str]:
    """Start a tool whose children try to get away, stop it, and say which kinds lived on."""
    argv = [sys.executable, "-IS", "-c", _STUBBORN_TOOL]
    started: list[psutil.Process] = []
    try:
        with contextlib.suppress(SurvivorsError):
            async with Process(argv, cwd=Path("/"), env=environment()) as tool, asyncio.timeout(20):
                started = [
                    psutil.Process(int(pid)) for pid in (await tool.stdout.readline()).split()
                ]
                if len(started) != len(ORDINARY + _ESCAPED):
                    raise await tool.failure()
        kinds = zip(ORDINARY + _ESCAPED, started, strict=True)
        return [kind for kind, process in kinds if is_alive(process)]
    except (HostError, TimeoutError, psutil.Error) as error:
        raise SetupError(f"The stop drill could not run: {str(error) or 'it timed out'}") from error
    finally:
        for process in started:
            with contextlib.suppress(psutil.Error):
                process.kill()
