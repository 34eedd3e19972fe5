"""Send many messages to a real bridge, SIGKILL it again and again, and count what went wrong."""

import argparse
import asyncio
import contextlib
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.soak_tally import (
    answered_by,
    is_follow_up,
    is_notice,
    misplaced,
    tally,
    tally_named_work,
)
from clawhold import Hub
from tests.kit.processes import Sleepers, eventually
from tests.kit.repository import Checkout
from tests.kit.shell import CLAWHOLD, Shell

IN_FLIGHT = 100
"""Below the queue's limit, so that no message is refused."""
STALLED_AFTER = 30
ENDED_WITHIN = 2
STAND_IN = Path(__file__).with_name("soak_claude.py")


class Soak:
    """One run: the owner who writes, the bridge, and its kills."""

    def __init__(self, hub, folder, messages, reliable):
        self.hub = hub
        self.messages = messages
        self.shell = Shell(hub, folder)
        self.sleepers = Sleepers()
        self.kills = self.orphaned = 0
        self.for_threads = []
        (checkout := Checkout(self.shell.cwd)).begin()
        checkout.write({".git/info/exclude": "*"})
        self.shell.env["CLAUDE_SOAK_BOOKS"] = str(self.shell.cwd)
        (programs := folder / "bin").mkdir()
        (programs / "claude").write_text(f"#!{sys.executable} -IS\n{STAND_IN.read_text()}")
        (programs / "claude").chmod(0o700)
        self.shell.env["PATH"] = f"{programs}:{self.shell.env['PATH']}"
        self.shell.env["CLAUDE_SOAK_SLEEP"] = self.sleepers.sleep
        delivery = [] if reliable else ["--no-reliable-delivery"]
        self.argv = [*CLAWHOLD, "run", *delivery, "--host", "claude", "--permissions", "full"]

    async def run(self, kills, chance):
        await self.shell.pair()
        bridge = await self.shell.start(*self.argv)
        await self.hub.reply()
        moments = sorted(chance.sample(range(self.messages), kills))
        for moment in moments[::2]:
            (self.shell.cwd / str(moment)).touch()
        writer = asyncio.create_task(self.write())
        with contextlib.suppress(TimeoutError):
            for moment in moments:
                await self.until_reached(moment, chance)
                await self.kill(bridge)
                bridge = await self.shell.spawn(*self.argv, stderr=asyncio.subprocess.DEVNULL)
            await self.until(lambda: False)
            await eventually(lambda: not self.named_faults()["lost"], STALLED_AFTER)
        writer.cancel()
        await self.shell.close()

    @property
    def outcomes(self):
        """About how many messages are done with: a notice may stand for two."""
        notices = 0
        for sent in reversed(self.hub.sent):
            if numbers := answered_by(sent.text):
                return numbers[-1] + 1 + notices
            notices += is_notice(sent.text)
        return notices

    def signed(self, book):
        return list(map(int, self.names(book)))

    def names(self, book):
        path = self.shell.cwd / book
        return path.read_text().split() if path.exists() else []

    async def write(self):
        last = fork = None
        for number in range(self.messages):
            while number - self.outcomes >= IN_FLIGHT:
                await self.hub.changed()
            last = self.hub.say(str(number), quote=last if is_follow_up(number) else None)
            if number % 20 == 0:
                self.say_to_thread("/btw ", f"side-{number}")
            elif number % 50 == 11:
                fork = self.say_to_thread("/fork ", f"fork-{number}")
            elif number % 50 == 41:
                self.say_to_thread("", f"more-{number - 30}", quote=fork)
        # A queued command is answered last, so any doubled reply has come by then.
        self.hub.say("/new")

    def say_to_thread(self, command, name, quote=None):
        self.for_threads.append(name)
        return self.hub.say(command + name, quote=quote)

    async def until_reached(self, moment, chance):
        """Half of the kills fall into a long turn; the rest anywhere, start-up included."""
        if (hold := self.shell.cwd / str(moment)).exists():
            await self.until(lambda: not hold.exists() or self.has_begun(moment + 1))
        elif chance.random() < 0.25:
            await asyncio.sleep(chance.uniform(0, 0.8))
        else:
            await self.until(lambda: self.has_begun(moment))
            await asyncio.sleep(chance.uniform(0, 0.05))

    def has_begun(self, number):
        return max(self.signed("ledger"), default=-1) >= number

    async def until(self, condition):
        """Wait for the condition or for the last reply, as long as replies keep coming."""
        sent = self.hub.sent
        while not condition() and not any("new conversation" in s.text for s in sent[-50:]):
            count = len(sent)
            await eventually(lambda count=count: condition() or len(sent) > count, STALLED_AFTER)

    async def kill(self, bridge):
        bridge.kill()
        await bridge.wait()
        self.kills += 1
        try:
            await self.sleepers.until(0, ENDED_WITHIN)
        except TimeoutError:
            self.orphaned += len(self.sleepers.alive())
            self.sleepers.kill()

    def named_faults(self):
        replies = [sent.text for sent in self.hub.sent]
        books = self.names("task_runs"), self.names("own_turns")
        return tally_named_work(self.names("accepted") + self.for_threads, replies, *books)

    def keep_evidence(self):
        folder = Path(tempfile.mkdtemp(prefix="soak-"))
        (folder / "chat").write_text("\n".join(repr(sent.text) for sent in self.hub.sent))
        for book in ("ledger", "led", "joined", "accepted", "task_runs", "own_turns"):
            (folder / book).write_text("\n".join(self.names(book)))
        return folder

    def faults(self):
        replies = [sent.text for sent in self.hub.sent]
        counts = tally(self.messages, replies, self.signed("ledger"), set(self.signed("joined")))
        counts = {fault: counts[fault] + count for fault, count in self.named_faults().items()}
        counts["in the wrong folder"] = misplaced(self.names("places"), self.shell.cwd.name)
        return {**counts, "orphaned": self.orphaned, "refused": len(self.names("refused"))}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--reliable", action=argparse.BooleanOptionalAction, default=True)
    asked, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        async with Hub() as hub:
            soak = Soak(hub, Path(folder), asked.messages, asked.reliable)
            await soak.run(asked.kills, random.Random(asked.seed))
            faults = soak.faults()
            if any(faults.values()):
                print(f"The chat and the host's books are kept in {soak.keep_evidence()}")
            joined = set(soak.signed("joined"))
            kinds = [name.partition("-")[0] for name in soak.names("accepted")]
            read_twice = joined.intersection(soak.signed("led"))
    cut_short = sum(is_notice(sent.text) for sent in hub.sent)
    print(f"{asked.messages} messages, {soak.kills} SIGKILLs, {time.monotonic() - began:.0f} s")
    print(f"{cut_short} turns were cut short and got their notice")
    print(f"{kinds.count('task')} tasks were started, and {kinds.count('plan')} schedules planned")
    print(f"{len(soak.for_threads)} messages went to side questions and forks")
    print(f"{len(joined)} follow-ups joined a turn")
    print(f"{len(read_twice)} of them ran next instead, as a kill came before the stored receipt")
    print(", ".join(f"{count} {fault}" for fault, count in faults.items()))
    return int(any(faults.values()) or soak.kills < asked.kills or not (joined and kinds))


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
