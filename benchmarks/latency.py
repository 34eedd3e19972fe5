"""Replies and stops, in turns with the bare client: fresh, with much behind them, and flooded."""

import asyncio
import contextlib
import itertools
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil

from benchmarks.figures import MIB, Figure, at_most, ratio, reply_time
from tests.kit.processes import Sleepers
from tests.kit.shell import Shell

TOOL = ["sh", "-c", "cat >/dev/null; echo done"]
APART = 0.08
ROUNDS = 100
STUBBORN_ROUNDS = 5
FLOOD_PER_SECOND = 100


class Bridge:
    """A `clawhold run` process with a command host, and its agent on the hub."""

    @classmethod
    async def start(cls, hub, shell, name, tool):
        self = cls()
        await shell.pair("--agent", name)
        self.hub, self.agent, self.chat = hub, hub.agent, hub.agent.chat
        options = "--agent", name, "--friends", "--groups", "--unconfined-guests"
        options += "--host", "command"
        self.process = psutil.Process((await shell.run(*options, "--", *tool)).pid)
        await hub.reply(self.chat)
        return self

    def new_chat(self, title, *, is_group):
        self.hub.agents.sort(key=lambda agent: agent is self.agent)  # The hub adds to its last.
        return self.hub.add_group(title) if is_group else self.hub.add_friend(title)

    async def take_messages(self, count):
        for _ in range(count):
            await self.hub.ask("hello", chat=self.chat)

    async def make_friends(self, count):
        for number in range(count):
            await self.hub.ask("hello", chat=self.new_chat(f"Friend {number}", is_group=False))

    @contextlib.asynccontextmanager
    async def flooded(self, groups):
        """Mentions in each group by turns, from ever new people, so that no cap holds them back."""
        chats = [self.new_chat(f"Group {number}", is_group=True) for number in range(groups)]

        async def flood():
            for chat in itertools.cycle(chats):
                self.hub.say(self.agent.user, " hi", chat=chat, sender=self.hub.add_user("Guest"))
                await asyncio.sleep(1 / FLOOD_PER_SECOND)

        flooding = asyncio.create_task(flood())
        try:
            yield
        finally:
            flooding.cancel()
        answered = {sent.chat_id for sent in self.hub.sent}
        assert all(chat.id in answered for chat in chats)


class Bench:
    def __init__(self, hub, shell):
        self.hub = hub
        self.shell = shell
        self.sleepers = Sleepers()

    async def start(self):
        hub, nap = self.hub, self.sleepers.sleep
        bare = Path(__file__).with_name("bare.py")
        await self.shell.start(sys.executable, bare, hub.url, hub.new_code(), *TOOL)
        self.bare_chat = hub.agent.chat
        self.answering = await Bridge.start(hub, self.shell, "answering", TOOL)
        escape = f"setsid {nap} & (setsid {nap} &); (env -i setsid {nap} &); exec {nap}"
        tool = f"""case $(tail -n 1) in
            escape) {escape};; stubborn) trap '' TERM; {escape};; *) echo done;; esac"""
        self.stopping = await Bridge.start(hub, self.shell, "stopping", ["sh", "-c", tool])

    async def medians(self, groups=0):
        times = defaultdict(list)

        async def sample(name, chat, text, expected):
            await asyncio.sleep(APART)
            times[name].append(await reply_time(self.hub, chat, text, expected))

        async def sample_stop(kind):
            self.hub.say(kind, chat=self.stopping.chat)
            await self.sleepers.until(4)
            await sample(kind, self.stopping.chat, "/stop", "Stopped.")
            assert not self.sleepers.alive()

        async with self.answering.flooded(groups):
            for _ in range(ROUNDS):
                await sample("bare echo", self.bare_chat, "/stop", "/stop")
                await sample("idle stop", self.answering.chat, "/stop", "Nothing is running.")
                await sample("bare turn", self.bare_chat, "hello", "done")
                await sample("turn", self.answering.chat, "hello", "done")
        async with self.stopping.flooded(groups):
            for _ in range(ROUNDS // 2):
                await sample("bare turn between stops", self.bare_chat, "hello", "done")
                await sample_stop("escape")
            for _ in range(STUBBORN_ROUNDS):
                await sample_stop("stubborn")
        memory = self.answering.process.memory_info().rss / MIB
        return {"memory": memory} | {name: median(each) for name, each in times.items()}


def against_bare(times):
    yield ratio("  idle /stop, to the bare echo", times["idle stop"], times["bare echo"], 3)
    yield ratio("  a whole turn, to the bare turn", times["turn"], times["bare turn"], 2)
    bare_turn = times["bare turn between stops"]
    yield ratio("  stop of three escaped children, to the bare turn", times["escape"], bare_turn, 4)
    yield at_most("  the same, ignoring SIGTERM", times["stubborn"], 0.75, "s")
    yield at_most("  memory of the bridge", times["memory"], 60, "MiB")


def growth(times, fresh):
    names = "idle stop", "turn", "escape", "stubborn", "memory"
    worst = max(times[name] / fresh[name] for name in names)
    return at_most("  the worst of these, to the fresh bridge's", worst, 1.5, "×")


async def measure(hub, folder):
    bench = Bench(hub, Shell(hub, folder))
    try:
        await bench.start()
        yield Figure("A fresh bridge", "")
        for figure in against_bare(fresh := await bench.medians()):
            yield figure

        so_far = len(bench.answering.agent.inbox)
        ageings = {
            f"After {10 * so_far} more turns": lambda bridge: bridge.take_messages(10 * so_far),
            "With 1,000 conversations as well": lambda bridge: bridge.make_friends(1000),
        }
        for title, age in ageings.items():
            await asyncio.gather(age(bench.answering), age(bench.stopping))
            yield Figure(title, "")
            for figure in against_bare(times := await bench.medians()):
                yield figure
            yield growth(times, fresh)

        yield Figure("While 50 groups flood it as well", "")
        for figure in against_bare(times := await bench.medians(groups=50)):
            yield figure
        yield growth(times, fresh)
    finally:
        await bench.shell.close()
        bench.sleepers.kill()
