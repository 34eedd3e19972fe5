import sys

import pytest

import clawhold as package
from clawhold import (
    Answer,
    ClawholdError,
    CommandHost,
    FunctionHost,
    Host,
    HostError,
    Options,
    SessionOpened,
)


def test_every_public_name_exists_and_no_other():
    assert all(getattr(package, name) for name in package.__all__)
    with pytest.raises(AttributeError, match="Agnet"):
        _ = package.Agnet


@pytest.mark.parametrize(
    "program",
    [
        "from clawhold import Phrasebook, filter_frame, read_frame, recognise, split_markdown",
        "import clawhold.cli.main",
    ],
)
async def test_the_core_and_the_help_load_nothing_heavy(clawhold, program):
    listing = f"{program}; import sys; print(*sys.modules)"
    loaded = set((await clawhold.execute(sys.executable, "-c", listing)).out.split())
    assert "clawhold" in loaded
    assert not loaded & {"aiohttp", "asyncio", "sqlite3", "rich", "mcp", "acp"}


async def test_a_function_that_raises_is_a_failure_and_no_answer(rig, hub):
    async def respond(turn):
        return str(1 / int(turn.text))

    await rig.start(FunctionHost(respond))
    assert (await hub.ask("0")).startswith("The agent failed before it could answer.")
    assert await hub.ask("2") == "0.5"


async def test_a_custom_host_needs_only_run(rig, hub):
    class Counter(Host):
        async def run(self, turn):
            if turn.text == "fail":
                raise HostError("as asked")
            count = int(turn.session or 0) + 1
            yield SessionOpened(str(count))
            yield Answer(f"turn {count}")

    await rig.start(Counter())
    assert [await hub.ask("hi"), await hub.ask("hi")] == ["turn 1", "turn 2"]
    assert "as asked" in await hub.ask("fail")
    await hub.ask("/new")
    assert await hub.ask("hi") == "turn 1"


async def test_a_mistake_that_types_would_catch_is_named_without_them(rig, hub):
    with pytest.raises(ClawholdError, match="as a list"):
        CommandHost("cat -n")
    with pytest.raises(ClawholdError, match="an instance"):
        await rig.agent.run(CommandHost)
    with pytest.raises(ClawholdError, match="ask, read-only, full"):
        await rig.agent.run(CommandHost(["cat"]), Options(permissions="readonly"))
    with pytest.raises(ClawholdError, match="the turn as its one argument"):
        await rig.agent.run(lambda: "hello")
    await rig.start(lambda turn: len(turn.text))
    assert "must give text" in await hub.ask("hello")


async def test_a_file_to_send_can_be_named_by_a_string(rig, hub, puppet):
    (file := rig.workdir / "a.txt").write_text("text")
    assert await rig.agent.send(file=str(file))
    assert hub.media[(await hub.reply()).fragments[0]["url"]] == b"text"
