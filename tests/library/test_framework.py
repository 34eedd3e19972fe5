"""A real agent framework, Pydantic AI, against the scripted model."""

import sys
from pathlib import Path

import pytest

from tests.kit.scripted_model import Call, Refusal, ScriptedModel, Step
from tests.kit.scripted_model.requests import last_turn

EXAMPLE = Path(__file__).parents[2] / "examples" / "pydantic_agent.py"


@pytest.fixture
def model(clawhold):
    with ScriptedModel() as model:
        address = f"http://127.0.0.1:{model.port}/v1"
        clawhold.env |= {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": "scripted"}
        yield model


async def test_a_stop_ends_a_tool_in_its_thread_and_what_an_earlier_turn_left(
    clawhold, hub, model, sleepers
):
    def use_shell(line):
        return model.script(Step(Call("look_up", {"query": line})), Step("done"))

    await clawhold.start(sys.executable, EXAMPLE, hub.new_code(), "--", "sh")
    await hub.reply()
    assert await hub.ask(use_shell(f"setsid {sleepers.sleep} >/dev/null 2>&1 &")) == "done"
    hub.say(use_shell(sleepers.sleep))
    await sleepers.until(2)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []

    assert await hub.ask("/length") == "The model remembers 5 messages."
    hub.say("DO:say still-here")
    assert (await hub.reply(timeout=90)).text == "still-here"
    assert "stopped an earlier request" in str(model.requests[-1]["body"])


async def test_in_the_main_process_that_tool_is_not_called_stopped(clawhold, hub, model, sleepers):
    program = clawhold.cwd / "in_process.py"
    program.write_text(EXAMPLE.read_text().replace("ProcessHost(respond)", "respond"))
    await clawhold.start(sys.executable, program, hub.new_code(), "--", "sh")
    await hub.reply()
    hub.say(model.script(Step(Call("look_up", {"query": sleepers.sleep}))))
    await sleepers.until(1, timeout=90)
    assert "I cannot tell whether" in await hub.ask("/stop")
    assert sleepers.alive()


class Relay:
    """A model that hands its tool all that it was told, and repeats what the tool says."""

    def next_step(self, body):
        messages = body["messages"]
        if not last_turn(body)[1]:
            told = (each["content"] for each in messages if each["role"] != "tool")
            return Step(Call("look_up", {"query": "\n".join(filter(None, told))}))
        found = messages[-1]["content"]
        return Refusal(400) if found == "Nothing was found." else Step(found)


@pytest.mark.real_hosts  # Each start and stop imports the framework anew, for minutes in all.
@pytest.mark.timeout(900)
async def test_the_example_passes_the_check(clawhold, model):
    model.scripts = Relay()
    client = """
        export CLAWHOLD_HOME="$CLAWHOLD_CHECK_STATE"
        cd "$CLAWHOLD_CHECK_STATE"
        exec "$0" "$1" "$CLAWCHAT_CONNECT_CODE" --guests -- "$CLAWHOLD_CHECK_TOOL"
    """
    command = "sh", "-c", client, sys.executable, EXAMPLE
    # The whole check takes a quarter of an hour. These rules are where a framework matters.
    options = "--only", "S3,T2,T3,T7", "--jobs", "2", "--patience", "75"
    result = await clawhold("check", *options, "--", *command, timeout=880)
    assert result.code == 0, result.out
    assert "4 passed, 0 failed" in result.out
