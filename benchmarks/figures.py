"""Timing a reply, and setting a figure against its goal."""

import gc
import time
from typing import NamedTuple

MIB = 2**20


class Figure(NamedTuple):
    what: str
    measured: str
    goal: str = ""
    holds: bool = True

    def __str__(self):
        verdict = "" if self.holds else "  MISSED"
        return f"{self.what:64}{self.measured:38}{self.goal}{verdict}".rstrip()


def at_most(what, value, limit, unit):
    return Figure(what, f"{value:.3g} {unit}", f"≤ {limit} {unit}", value <= limit)


def ratio(what, seconds, yardstick, limit):
    measured = f"{seconds * 1000:.2f} ms / {yardstick * 1000:.2f} ms = {seconds / yardstick:.2f}×"
    return Figure(what, measured, f"≤ {limit}×", seconds <= limit * yardstick)


def set_own_heap_aside():
    """Else collecting what the benchmark itself holds would add up to 170 ms to a sample."""
    gc.collect()
    gc.freeze()


async def reply_time(hub, chat, text, expected):
    """Seconds from a message's leaving the hub to its reply's arriving there."""
    frame = hub.message([text], chat=chat)
    began = time.perf_counter()
    hub.deliver(frame)
    reply = await hub.reply(chat, timeout=60)
    seconds = time.perf_counter() - began
    assert reply.text == expected, reply.text
    return seconds
