"""Print each figure with its goal.

Arguments pick parts: latency, stress, search, snapshot, start, footprint, threads, real_hosts, day.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks import day, footprint, latency, real_hosts, search, snapshot, start, stress, threads
from clawhold import Hub

PARTS = {
    "latency": latency,
    "stress": stress,
    "search": search,
    "snapshot": snapshot,
    "start": start,
    "footprint": footprint,
    "threads": threads,
    "real_hosts": real_hosts,
    "day": day,
}


async def main(names):
    missed = 0
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            async with Hub() as hub:
                async for figure in PARTS[name].measure(hub, Path(folder)):
                    print(figure, flush=True)
                    missed += not figure.holds
    return min(1, missed)


sys.exit(asyncio.run(main(sys.argv[1:] or PARTS)) if set(sys.argv[1:]) <= set(PARTS) else __doc__)
