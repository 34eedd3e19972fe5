"""Tool processes that try to get away, and looking for them afterwards."""

import asyncio
import contextlib
import secrets

import psutil

from clawhold import CommandHost

SHELL_TOOL = ["sh", "-c", 'eval "$(tail -n 1)"']
"""Runs the last line of its prompt, which is the owner's message."""


def shell_host(**traits):
    return CommandHost(SHELL_TOOL, **traits)


async def eventually(condition, timeout=30):
    """Wait for something that the system does not announce, such as another's process ending."""
    async with asyncio.timeout(timeout):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


class Sleepers:
    """`sleep`s that are known by a duration which nothing else on this machine has."""

    def __init__(self):
        self.sleep = f"sleep 600.{secrets.randbelow(10**9)}"

    @property
    def escaping(self):
        """A line that starts six: backgrounded, nohup, setsid, orphaned, with no environment."""
        quiet = f"{self.sleep} >/dev/null 2>&1"
        return (
            f"{quiet} & nohup {quiet} & setsid {quiet} & (setsid {quiet} &);"
            f" (env -i setsid {quiet} &); {self.sleep}"
        )

    def alive(self):
        found = psutil.process_iter(["cmdline"])
        return [p for p in found if (p.info["cmdline"] or [])[1:] == self.sleep.split()[1:]]

    async def until(self, count, timeout=30):
        await eventually(lambda: len(self.alive()) == count, timeout)

    def kill(self):
        for process in self.alive():
            with contextlib.suppress(psutil.Error):
                process.kill()
