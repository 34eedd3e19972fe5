"""An agent that is one function keeps the command rules, or says where it cannot."""

import asyncio
import subprocess
import threading

import pytest

from clawhold import Agent, ClawholdError, Host, Hub, ProgramError, SetupError, run_program
from tests.kit.processes import eventually

UNKNOWN = "I cancelled that turn and will send nothing more from it. I cannot tell"


async def test_the_session_lasts_until_new_and_the_transcript_stays(rig, hub):
    async def respond(turn):
        return f"{turn.session} {'first words' in turn.prompt}"

    await rig.start(respond)
    session, _ = (await hub.ask("first words")).split()
    assert session != "None"
    await rig.restart(respond)
    assert await hub.ask("more") == f"{session} True"
    await hub.ask("/new")
    later, remembers = (await hub.ask("more")).split()
    assert (later in (session, "None"), remembers) == (False, "False")


async def test_the_stop_note_comes_once(rig, hub):
    async def respond(turn):
        if turn.text == "wait":
            await turn.send("waiting")
            await asyncio.Event().wait()
        return turn.stop_note or "no note"

    await rig.start(respond)
    await hub.ask("wait")
    assert await hub.ask("/stop") == "Stopped."
    assert "resumes the session" in await hub.ask("/status")
    assert "stopped" in await hub.ask("next")
    assert await hub.ask("next") == "no note"


@pytest.mark.parametrize("is_left_behind", [False, True])
async def test_a_stop_ends_all_that_run_program_started(rig, hub, sleepers, is_left_behind):
    async def respond(turn):
        program = run_program(["sh"], stdin=sleepers.escaping)
        await (asyncio.shield(program) if is_left_behind else program)

    await rig.start(respond)
    hub.say("work")
    await sleepers.until(6)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []


async def test_run_program_gives_the_output_or_names_the_failure(tmp_path):
    script = 'cat; echo "$WORD"; echo why >&2; test -f here'
    with pytest.raises(ProgramError, match="why") as failure:
        await run_program(["sh", "-c", script], stdin="é ", cwd=tmp_path, env={"WORD": "b"})
    assert (failure.value.exit_code, failure.value.output) == (1, "é b\n")
    (tmp_path / "here").write_text("text")
    assert await run_program(["cat", tmp_path / "here"]) == "text"
    with pytest.raises(SetupError, match="not found"):
        await run_program(["no-such-program"])
    with pytest.raises(SetupError, match="as a list"):
        await run_program("ls -l")


@pytest.fixture
async def blocking(sleepers):
    """A function that starts the kind of work that a message names, and then waits."""
    may_end, tasks, threads = threading.Event(), [], []

    async def respond(turn):
        match turn.text:
            case "to_thread":
                tasks.append(asyncio.get_running_loop().run_in_executor(None, may_end.wait))
            case "thread":
                threads.append(threading.Thread(target=may_end.wait))
                threads[-1].start()
            case "task":
                tasks.append(asyncio.create_task(asyncio.Event().wait()))
            case "orphan":
                await asyncio.to_thread(subprocess.run, ["sh", "-c", f"{sleepers.sleep} &"])
            case "finished":
                await asyncio.to_thread(int)
                await run_program(["true"])
                await asyncio.gather(turn.send(file=__file__), asyncio.sleep(0))
        await turn.send("begun")
        await asyncio.Event().wait()

    yield respond
    may_end.set()
    for task in tasks:
        task.cancel()
    for thread in threads:
        thread.join()


@pytest.mark.parametrize("work", ["to_thread", "thread", "task", "orphan"])
async def test_no_stop_is_claimed_while_anything_could_carry_work_on(
    rig, hub, blocking, work, caplog
):
    """A later turn may have handed its work to what an earlier one left."""
    await rig.start(blocking)
    for text in (work, "plain"):
        await hub.ask(text)
        assert (await hub.ask("/stop")).startswith(UNKNOWN)
    assert "ProcessHost(respond)" in caplog.text


async def test_no_stop_is_claimed_beside_a_child_that_was_there_first(rig, hub, blocking):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        await rig.start(blocking)
        await hub.ask("plain")
        assert (await hub.ask("/stop")).startswith(UNKNOWN)


async def test_an_idle_pool_and_another_chats_task_cast_no_doubt(rig, hub, blocking):
    await rig.start(blocking, friends=True)
    await hub.ask("task", chat=hub.add_friend("Ann"))
    await hub.ask("finished")
    assert (await hub.reply()).text == "begun"
    assert await hub.ask("/stop") == "Stopped."


async def in_pieces(turn):
    for word in turn.text.split():
        yield word if word != "fail" else 1 / 0


def in_plain_pieces(turn):
    yield from turn.text.split()


def plainly(turn):
    return turn.text.replace(" ", "")


async def awaited(turn):
    return plainly(turn)


@pytest.mark.parametrize(
    "respond", [plainly, in_pieces, in_plain_pieces, lambda turn: awaited(turn)]
)
async def test_every_kind_of_function_gives_one_reply(rig, hub, respond):
    await rig.start(respond)
    assert await hub.ask("a b c") == "abc"


async def test_what_a_generator_said_before_it_failed_arrives(rig, hub):
    await rig.start(in_pieces)
    assert await hub.ask("a b fail") == "ab"
    assert "ZeroDivisionError" in (await hub.reply()).text


async def test_a_plain_function_blocks_nothing_and_is_not_called_stopped(rig, hub, caplog):
    has_begun, may_end = threading.Event(), threading.Event()

    def respond(turn):
        has_begun.set()
        may_end.wait()
        return turn.text

    await rig.start(respond)
    assert "/stop cannot end" in caplog.text
    hub.say("too late")
    await eventually(has_begun.is_set)
    assert (await hub.ask("/stop")).startswith(UNKNOWN)
    may_end.set()
    assert await hub.ask("next") == "next"


@pytest.mark.parametrize("is_friends", [False, True])
async def test_a_turn_sends_to_its_own_chat_in_order(rig, hub, is_friends):
    async def respond(turn):
        (file := turn.workdir / "export.txt").write_text("data")
        await asyncio.gather(turn.send("one", file=str(file)), turn.send("two"))
        return "three"

    await rig.start(respond, friends=True)
    chat = hub.add_friend("Ann") if is_friends else None
    assert await hub.ask("export", chat=chat) == "one"
    assert hub.media[(await hub.reply(chat)).fragments[0]["url"]] == b"data"
    assert [(await hub.reply(chat)).text for _ in range(2)] == ["two", "three"]


async def test_send_refuses_the_state_and_falls_silent_at_a_stop(rig, hub):
    results = []

    async def respond(turn):
        with pytest.raises(ClawholdError, match="never sent"):
            await turn.send(file=rig.agent.home.database)
        try:
            await turn.send("begun")
            await asyncio.Event().wait()
        finally:
            results.append(await turn.send("last words"))

    await rig.start(respond)
    assert await hub.ask("work") == "begun"
    assert await hub.ask("/stop") == "Stopped."
    assert await hub.ask("/stop") == "Nothing is running."
    assert results == [False]


async def test_a_host_without_a_proper_run_is_told_so_at_the_start(tmp_path):
    class Misspelt(Host):
        async def respond(self, turn): ...

    class Returning(Host):
        async def run(self, turn): ...

    for host in (Misspelt(), Returning(), "claude"):
        with pytest.raises(SetupError, match="yields an Answer"):
            await Agent(home=tmp_path).run(host)


async def test_a_hub_says_what_must_come_first():
    with pytest.raises(SetupError, match="async with"):
        _ = Hub().url
    async with Hub() as hub:
        for use in (lambda: hub.say("hi"), lambda: hub.add_friend("Ann"), lambda: hub.deliver("")):
            with pytest.raises(SetupError, match="new_code"):
                use()
