"""An agent that is one function keeps the command rules, or says where it cannot."""

import asyncio
import subprocess
import threading

import pytest

from clawhold import Agent, ClawholdError, Host, Hub, ProgramError, SetupError, run_program

NOT_ALL = "I could not end everything"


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
def blocking():
    """A function that starts the kind of work that a message names, and then waits."""
    may_end, children, tasks = threading.Event(), [], []

    async def respond(turn):
        loop, has_begun = asyncio.get_running_loop(), asyncio.Event()

        def work():
            loop.call_soon_threadsafe(has_begun.set)
            may_end.wait()

        match turn.text:
            case "to_thread":
                tasks.append(asyncio.create_task(asyncio.to_thread(work)))
                await has_begun.wait()
            case "executor":
                loop.run_in_executor(None, work)
                await has_begun.wait()
            case "thread":
                threading.Thread(target=may_end.wait, daemon=True).start()
            case "process":
                children.append(subprocess.Popen(["sleep", "60"]))
            case "finished":
                await asyncio.to_thread(subprocess.run, ["true"])
        await turn.send("begun")
        await asyncio.Event().wait()

    yield respond
    may_end.set()
    for child in children:
        child.kill()
        child.wait()


@pytest.mark.parametrize("work", ["to_thread", "executor", "thread", "process"])
async def test_work_that_goes_on_is_admitted_by_its_own_turn_only(rig, hub, blocking, work):
    await rig.start(blocking)
    await hub.ask(work)
    assert (await hub.ask("/stop")).startswith(f"{NOT_ALL}: 1 ")
    await hub.ask("finished")
    assert await hub.ask("/stop") == "Stopped."


@pytest.mark.parametrize("work", ["to_thread", "process"])
async def test_another_chats_work_is_not_held_against_a_turn(rig, hub, blocking, work):
    await rig.start(blocking, friends=True)
    await hub.ask("plain")
    await hub.ask(work, chat=hub.add_friend("Ann"))
    assert await hub.ask("/stop") == "Stopped."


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
