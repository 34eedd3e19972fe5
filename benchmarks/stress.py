"""The slowest `/stop` while a bridge, in a process of its own, takes in the worst inputs.

A `/stop` would end the work, so each input is first probed with one `/status` after another, which
takes the same way. A row's worst input is then given again, with a `/stop` at its worst moment.
"""

import asyncio
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import stress_inputs as inputs
from benchmarks.figures import MIB, Figure, set_own_heap_aside
from tests.kit.shell import Shell

GOAL = 0.1
APART = 0.01
TOOL = ["sh", "-c", "case $(tail -n 1) in play) cat output;; *) echo played;; esac"]
STATUS, STOPPED = ("- No turn", "- A turn"), ("Stopped.", "Nothing is running.")


class Probe(NamedTuple):
    seconds: float
    moment: float
    """Seconds after the input was given."""


class Bridge:
    """A `clawhold run` process, and the ways to give it an input."""

    def __init__(self, hub, folder):
        folder.mkdir()
        self.hub, self.shell = hub, Shell(hub, folder)
        stand_in = Path(__file__).with_name("stress_host.py").read_text()
        (claude := folder / "claude").write_text(f"#!{sys.executable}\n{stand_in}")
        claude.chmod(0o700)
        self.shell.env["PATH"] = f"{folder}:{os.defpath}"

    async def start(self, *options):
        await self.shell.pair()
        await self.shell.run(*options)
        await self.hub.reply()

    # Each of these prepares an input, and returns the coroutine that gives it.

    def host_prints(self, output):
        (self.shell.cwd / "output").write_text(output)
        return self.owner_says("play")

    async def owner_says(self, *parts):
        self.hub.say(*parts)

    def owner_sends_image(self, size):
        return self.owner_says(
            "look", self.hub.attachment("a.png", b"\x89PNG\r\n\x1a\n" + bytes(size))
        )

    def frame_holds(self, fragments):
        frame = self.hub.message([])
        frame["payload"]["message"]["body"]["fragments"] = inputs.HOLE
        return self._deliver(inputs.filled(frame, fragments))

    def desk_sends(self, text):
        return self.shell("send", "-", stdin=text.encode())

    def desk_asks(self, text):
        return self.shell("ask", "-", stdin=text.encode())

    def notes_hold_fifo(self, name):
        (folder := self.shell.cwd / "clawchat").mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        os.mkfifo(folder / name)
        return self.owner_says("hello")

    async def _deliver(self, frame):
        self.hub.deliver(frame)

    async def command(self, text, answers):
        """Returns the seconds to its reply, and that reply."""
        began = time.perf_counter()
        self.hub.say(text)
        while not (reply := (await self.hub.reply(timeout=60)).text).startswith(answers):
            pass
        return time.perf_counter() - began, reply

    async def slowest_probe(self, giving):
        task, began, probes, calm = asyncio.create_task(giving), time.perf_counter(), [], 0
        sent_before = len(self.hub.sent)
        await asyncio.sleep(0)
        while calm < 10:
            moment = time.perf_counter() - began
            seconds, status = await self.command("/status", STATUS)
            probes.append(Probe(seconds, moment))
            is_busy = status.startswith("- A turn") and "waiting for your answer" not in status
            is_busy |= len(self.hub.sent) > sent_before + 1  # The outbox is still draining.
            calm = 0 if is_busy or not task.done() else calm + 1
            sent_before = len(self.hub.sent)
            await asyncio.sleep(APART)
        await task
        await self.reset()
        return max(probes)

    async def stop_at(self, moment, giving):
        task = asyncio.create_task(giving)
        await asyncio.sleep(moment)
        seconds, _ = await self.command("/stop", STOPPED)
        await task
        await self.reset()
        return seconds

    async def reset(self):
        await self.command("/stop", STOPPED)
        await self.command("/help", "- /stop")  # It comes after all that the outbox still holds.
        self.hub.agent.inbox[:] = [""] * len(self.hub.agent.inbox)  # The hub would keep gigabytes.

    async def row(self, title, give, cases):
        worst, its_case = Probe(0, 0), None
        for case in cases:
            set_own_heap_aside()
            probe = await self.slowest_probe(give(case))
            if probe > worst:
                worst, its_case = probe, case
        stop = await self.stop_at(worst.moment, give(its_case))
        measured = f"/stop {stop * 1000:.0f} ms, /status {worst.seconds * 1000:.0f} ms"
        return Figure(f"  {title}", measured, "≤ 100 ms", max(stop, worst.seconds) <= GOAL)


def with_a_command(bridge):
    yield "the owner's message of 1 MiB", bridge.frame_holds, inputs.fragments(MIB)
    yield "the owner's message of 8 MiB", bridge.frame_holds, inputs.fragments(inputs.FRAME)
    yield "a frame of countless or bottomless values", bridge.frame_holds, inputs.crowded_frames()
    yield "a long reply in the worst Markdown", bridge.host_prints, inputs.replies()
    yield "32 MiB of a command's terminal codes", bridge.host_prints, inputs.command_outputs()
    yield "a log of 6 MiB, or the worst Markdown, into send -", bridge.desk_sends, inputs.logs()
    yield "1 MiB into ask -", bridge.desk_asks, [inputs.repeated("a line 😀\n", MIB)]
    yield "a FIFO among the notes", bridge.notes_hold_fifo, ["pipe.md"]


def with_claude(bridge):
    yield "a host's line of 32 MiB", bridge.host_prints, inputs.long_lines()
    yield "a host's line of countless values", bridge.host_prints, inputs.crowded_lines()
    yield "a flood of small lines", bridge.host_prints, inputs.floods()
    yield "20 MiB of images into a host", bridge.owner_sends_image, [20 * MIB - 8]
    yield "a tool call of 8 MiB", bridge.host_prints, inputs.tool_calls()
    yield "a question, or an edit to approve", bridge.host_prints, inputs.questions()
    yield "4,000 messages through the outbox", bridge.host_prints, [inputs.commentary(4000)]


async def measure(hub, folder):
    yield Figure("The slowest reply to a command, under the worst inputs", "")
    hosts = {with_a_command: ("--host", "command", "--", *TOOL), with_claude: ("--host", "claude")}
    for rows, options in hosts.items():
        bridge = Bridge(hub, folder / rows.__name__)
        try:
            await bridge.start(*options)
            for row in rows(bridge):
                yield await bridge.row(*row)
        finally:
            await bridge.shell.close()
