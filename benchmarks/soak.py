"""Send many messages to a real bridge, SIGKILL it again and again, and count what went wrong."""

import argparse
import asyncio
import contextlib
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from clawhold import Hub, Phrasebook
from tests.kit.processes import Sleepers, eventually
from tests.kit.shell import CLAWHOLD, Shell

IN_FLIGHT = 100
"""Below the queue's limit, so that no message is refused."""
STALLED_AFTER = 30
ENDED_WITHIN = 2
INTERRUPTED = Phrasebook().say("turn.interrupted")


class Soak:
    def __init__(self, hub, folder, messages, reliable):
        self.hub = hub
        self.messages = messages
        self.shell = Shell(hub, folder)
        self.sleepers = Sleepers()
        self.kills = self.orphaned = 0
        # Each turn signs a ledger, and has an escaped child for as long as it lives.
        # One that finds a file with its number takes that away, and works until it is killed.
        tool = f"setsid {self.sleepers.sleep} & rm $(tail -n 1 | tee -a ledger)"
        tool += " || { kill -9 $!; tail -n 1 ledger; }; wait"
        delivery = "--reliable-delivery" if reliable else "--no-reliable-delivery"
        self.argv = [*CLAWHOLD, "run", delivery, "--host", "command", "--", "sh", "-c", tool]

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
            await self.until_outcomes(self.messages)
            # A queued command is answered last, so any doubled reply has come by then.
            self.hub.say("/new")
            await self.hub.until(lambda: "new conversation" in self.hub.sent[-1].text)
        writer.cancel()
        await self.shell.close()

    @property
    def outcomes(self):
        return len(self.hub.sent) - 1

    async def write(self):
        for number in range(self.messages):
            while number - self.outcomes >= IN_FLIGHT:
                await self.hub.changed()
            self.hub.say(str(number))

    async def until_reached(self, moment, chance):
        """Half of the kills fall into a long turn; the rest anywhere, start-up included."""
        if (hold := self.shell.cwd / str(moment)).exists():
            await self.until_outcomes(moment)
            await eventually(lambda: not hold.exists() or self.outcomes > moment)
        elif chance.random() < 0.25:
            await asyncio.sleep(chance.uniform(0, 0.8))
        else:
            await self.until_outcomes(moment)
            await asyncio.sleep(chance.uniform(0, 0.01))

    async def until_outcomes(self, count):
        while (before := self.outcomes) < count:
            await self.hub.until(lambda before=before: self.outcomes > before, STALLED_AFTER)

    async def kill(self, bridge):
        bridge.kill()
        await bridge.wait()
        self.kills += 1
        try:
            await self.sleepers.until(0, ENDED_WITHIN)
        except TimeoutError:
            self.orphaned += len(self.sleepers.alive())
            self.sleepers.kill()

    def tally(self):
        """A message is accounted for by its answer, or by a notice in its answer's place."""
        replies = [sent.text for sent in self.hub.sent]
        answers = [int(text) for text in replies if text.isdigit()]
        ledger = Counter((self.shell.cwd / "ledger").read_text().split())
        lost = surplus = notices = expected = 0
        for text in [*replies, str(self.messages)]:
            if text == INTERRUPTED:
                notices += 1
            elif text.isdigit() and int(text) >= expected:
                skipped = int(text) - expected
                lost += max(0, skipped - notices)
                surplus += max(0, notices - skipped)
                notices, expected = 0, int(text) + 1
        return {
            "lost": lost,
            "doubled": ledger.total() - len(ledger) + len(answers) - len(set(answers)) + surplus,
            "orphaned": self.orphaned,
        }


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
            faults = soak.tally()
    cut_short = sum(sent.text == INTERRUPTED for sent in hub.sent)
    print(f"{asked.messages} messages, {soak.kills} SIGKILLs, {time.monotonic() - began:.0f} s")
    print(f"{cut_short} turns were cut short and got their notice")
    print(", ".join(f"{count} {fault}" for fault, count in faults.items()))
    return int(any(faults.values()) or soak.kills < asked.kills)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
