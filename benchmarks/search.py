"""A property-based search for slow inputs. Hypothesis is steered by the processor time of each."""

import asyncio
import itertools
import time
import unicodedata

from hypothesis import HealthCheck, given, settings, target
from hypothesis import strategies as st

from benchmarks.figures import MIB, Figure, set_own_heap_aside
from clawhold.bridge.asking.answers import read_choice
from clawhold.commands.phrasebook import Phrasebook
from clawhold.commands.recognition import recognise
from clawhold.hosts.asking import Choice
from clawhold.piecewise import read_line
from clawhold.protocol.frames import read_frame
from clawhold.protocol.messages import Me, Message, filter_frame
from clawhold.protocol.splitting import split_markdown

GOAL = 0.1
EXAMPLES = 150
ME = Me("me", "owner", "chat", "My Agent")
MARKDOWN = [*">#-|*\n \t`a", "```\n", "~~~", "1. ", "- ", "    ", "\n\n", "-|\n", "🇩", "\u200d"]
JSON = [
    *'[]{},:"0 ',
    '"a":',
    "\\\\",
    '\\"',
    "\\ud83d",
    "漢",
    "@a ",
    "[],",
    '{"kind":"text"},',
    '",',
]
WORDS = [*"12,、 .(`/-", "no", " and ", "option 7", "\ufdfa", "\u200b", "/deny"]


def filled(unit, size):
    return unit * (size // len(unit))


def seconds_for(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def splitting(unit):
    text = filled("```\n```\n" + filled(unit, 2000), 80_000)
    return seconds_for(lambda: list(itertools.islice(split_markdown(text), 21)))


def reading_a_frame(unit):
    ids = '"version":"2","event":"message.send","chat_id":"chat","sender":{"id":"owner"}'
    fragment = f'{{"kind":"text","text":"{filled(unit, MIB)}"}}'
    payload = f'{{"message_id":"1","message":{{"body":{{"fragments":[{fragment}]}}}}}}'
    data = f'{{{ids},"payload":{payload}}}'.encode()

    def read():
        if (frame := read_frame(data)) and isinstance(message := filter_frame(frame, ME), Message):
            recognise(message, ME)

    return seconds_for(read)


def reading_a_line(unit):
    """The longest time between two turns of the loop."""

    async def watch():
        data = f'{{"a":["{filled(unit, MIB // 16)}"]}}'.encode()
        reading, longest = asyncio.create_task(read_line(data)), 0
        while not reading.done():
            began = time.process_time()
            await asyncio.sleep(0)
            longest = max(longest, time.process_time() - began)
        await reading
        return longest

    return asyncio.run(watch())


def reading_an_answer(unit):
    label = unicodedata.normalize("NFKC", filled(unit, 390))[:390]  # The most that is shown.
    choice = Choice("Which?", [(f"{label}{n}", "") for n in range(100)], many=True)
    texts = filled(unit, MIB), "no"
    return max(seconds_for(lambda t=t: read_choice(t, choice, Phrasebook())) for t in texts)


def slowest(subject, alphabet):
    found = []

    @settings(max_examples=EXAMPLES, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from(alphabet), min_size=1, max_size=12).map("".join))
    def search(unit):
        set_own_heap_aside()
        found.append((target(subject(unit)), unit))

    search()
    return max(found)


async def measure(hub, folder):
    yield Figure("The slowest input that a search finds, in processor time", "")
    subjects = {
        splitting: MARKDOWN,
        reading_a_frame: JSON,
        reading_a_line: JSON,
        reading_an_answer: WORDS,
    }
    for subject, alphabet in subjects.items():
        seconds, unit = await asyncio.to_thread(slowest, subject, alphabet)
        title, measured = subject.__name__.replace("_", " "), f"{seconds * 1000:.0f} ms, {unit!a} "
        yield Figure(f"  {title}", measured, "≤ 100 ms", seconds <= GOAL)
