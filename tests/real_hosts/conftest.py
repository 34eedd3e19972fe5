import dataclasses
import re

import pytest

from tests.kit.scripted_model import Step


@pytest.fixture
def say(hub):
    async def say(text):
        hub.say(text)
        return (await hub.reply(timeout=60)).text

    return say


@pytest.fixture
def script(specimen):
    return lambda *calls: specimen.model.script(*map(Step, calls), Step("Done."))


@pytest.fixture
def without_closing_lines(hub, monkeypatch):
    """The count of changed files ends a reply or follows it, by how fast the machine is."""

    async def reply(*arguments, whole=hub.reply, **options):
        while True:
            sent = await whole(*arguments, **options)
            text, found, _ = sent.text.partition("Files changed: ")
            if not found:
                return sent
            if not re.fullmatch(r"(🌿 Fork \d+)?", text := text.strip()):
                return dataclasses.replace(sent, fragments=[{"kind": "text", "text": text}])

    monkeypatch.setattr(hub, "reply", reply)
