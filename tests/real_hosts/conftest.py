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
