"""Background tasks, and what finished turns left running."""

import asyncio
import json
import re
import shutil

import psutil
import pytest

from clawhold import Cause, HostError, Said
from clawhold.features.tasks.output import MOST_BYTES
from clawhold.hosts.host import Planning
from tests.kit.processes import eventually, shell_host
from tests.kit.puppet import Puppet


@pytest.fixture
async def host(rig):
    return await rig.start(Puppet(mounts_tools=True, is_coding_agent=True), permissions="full")


async def start(played, command, **arguments):
    return await played.call("start_task", command=command, **arguments)


async def start_and_answer(rig, command, **arguments):
    played = await rig.begin("start it")
    await start(played, command, **arguments)
    played.answer()
    await rig.hub.reply()


async def test_its_end_gives_a_turn_and_ends_its_daemons(rig, hub, host, sleepers, monkeypatch):
    monkeypatch.setenv("CLAWCHAT_TOKEN", "secret")
    command = f"(setsid {sleepers.sleep} &); echo a$CLAWCHAT_TOKEN; echo '## b' >&2; exit 3"
    await start_and_answer(rig, command, name="build")
    (played := await host.next()).answer("It failed.")
    assert json.loads(played.text)["state"] == "exit code 3"
    assert json.loads(played.text)["end_of_output"] == "a\n## b\n"
    assert (await hub.reply()).text == "The task `build` has ended.\n\nIt failed."
    assert not sleepers.alive()


@pytest.mark.parametrize("permissions", ["ask", "edits", "read-only"])
async def test_it_needs_the_permission_to_leave_the_sandbox(rig, hub, host, permissions):
    await rig.restart(permissions=permissions)
    played = await rig.begin("start it")
    starting = asyncio.create_task(start(played, "touch made"))
    if permissions != "read-only":
        assert "touch made" in (await hub.reply()).text
        hub.say("no")
    assert "not allow" in await starting
    assert await played.call("list_tasks") == "There are none."
    assert ("start_task" in played.turn.instructions) == (permissions != "read-only")


async def test_a_stop_ends_only_the_tasks_of_its_turn(rig, hub, host, sleepers):
    await start_and_answer(rig, f"echo listening; {sleepers.sleep}", name="server", notify=False)
    played = await rig.begin("more")
    await start(played, sleepers.escaping)
    await start(played, "true")
    await sleepers.until(7)
    await eventually(lambda: len(rig.rows("SELECT * FROM inbox")) == 2)
    argvs = [
        " ".join(process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"])
    ]
    assert not any(sleepers.escaping in argv for argv in argvs)
    assert await hub.ask("/stop") == "Stopped."
    assert len(sleepers.alive()) == 1
    assert (await hub.ask("/stop")).endswith("background: 1. /tasks lists them.")
    assert "1. `server`: running for" in await hub.ask("/tasks")
    assert "```\nlistening\n```\n\nEnd or remove it?" in await hub.ask("1")
    assert await hub.ask("no") == "Nothing was changed."
    assert len(sleepers.alive()) == 1
    for text in ("/tasks", "1"):
        await hub.ask(text)
    assert await hub.ask("/approve") == "`server` has ended."
    assert not sleepers.alive()
    assert await hub.ask("/stop") == "Nothing is running."
    assert len(host.played) == 2


async def test_their_number_and_output_are_bounded(rig, hub, host, sleepers):
    played = await rig.begin("start them")
    await start(played, f"seq 2000000; {sleepers.sleep}", name="flood")
    while "2000000" not in await played.call("read_task", id=1):
        await hub.sync()
    [log] = rig.agent.home.folder.glob("tasks/*")
    assert MOST_BYTES // 2 <= log.stat().st_size <= MOST_BYTES
    answers = [await start(played, sleepers.sleep) for _ in range(8)]
    assert ["the limit" in answer for answer in answers] == [False] * 7 + [True]
    await sleepers.until(8)
    assert "ended on request" in await played.call("end_task", id=1)
    assert len(sleepers.alive()) == 7


async def test_a_chain_is_capped_across_a_restart(rig, hub, host):
    played = await rig.begin("mend the build")
    for count in range(10):
        await start(played, "false")
        if count == 4:
            await eventually(lambda: len(rig.rows("SELECT * FROM inbox")) == 2)
            await rig.restart()
        played.answer("NO_REPLY")
        played = await host.next()
    await start(played, "false")
    played.answer("NO_REPLY")
    await hub.until(lambda: "10 turns" in hub.sent[-1].text)
    assert "A background task is over" in (await rig.begin("go on")).prompt


async def test_it_dies_with_the_bridge_and_the_owner_is_told_once(rig, hub, host, sleepers):
    await start_and_answer(rig, sleepers.escaping, name="build")
    await sleepers.until(6)
    await rig.stop()
    assert not sleepers.alive()
    await rig.start()
    assert "not started again: `build`" in (await hub.reply()).text
    await rig.restart()
    await rig.assert_quiet()


@pytest.mark.parametrize("prefix", ["nohup", "env -i setsid"])
async def test_what_a_turn_left_is_counted_listed_and_ended(rig, hub, clawhold, sleepers, prefix):
    await rig.start(shell_host())
    server = f"{prefix} sh -c 'setsid {sleepers.sleep} & {sleepers.sleep}; :' >/dev/null 2>&1"
    assert await hub.ask(f"{server} & echo left") == "left"
    await sleepers.until(2)
    await rig.restart()
    assert (await hub.ask("/stop")).endswith(": 1. On the computer, `clawhold tasks` lists them.")
    [leftover] = (await clawhold("tasks", "--json")).json
    assert (await clawhold("tasks", "--end", leftover["id"])).out.startswith("Ended p")
    assert not sleepers.alive()
    assert "Nothing runs with the id" in (await clawhold("tasks", "--end", leftover["id"])).err
    assert await hub.ask("/stop") == "Nothing is running."


@pytest.mark.parametrize("ends_turn", [True, False])
async def test_a_number_for_the_models_own_list_ends_no_task(rig, hub, host, sleepers, ends_turn):
    await start_and_answer(rig, sleepers.sleep, name="server", notify=False)
    played = await rig.begin("pick a database")
    await hub.ask("/tasks")
    question = "Which one?\n1. Postgres\n2. SQLite"
    played.answer(question) if ends_turn else played.emit(Said(question))
    assert (await hub.reply()).text == question
    hub.say("1")
    if not ends_turn:
        played.answer()
    assert (await host.next()).text == "1"
    await sleepers.until(1)


async def test_a_quote_answers_a_list_that_was_talked_over(rig, hub, host, sleepers):
    await start_and_answer(rig, sleepers.sleep, name="server", notify=False)
    played = await rig.begin("more")
    hub.say("/tasks")
    listed = await hub.reply()
    played.answer()
    await hub.reply()
    hub.say("1", quote=listed)
    assert (await hub.reply()).text.startswith("`server`: running for")


async def test_tasks_can_be_ended_while_a_message_waits_for_its_folder(rig, hub, host, sleepers):
    await start_and_answer(rig, sleepers.sleep, name="server", notify=False)
    await sleepers.until(1)
    shutil.rmtree(rig.workdir)
    assert "Create it again" in await hub.ask("hello")
    assert "waiting for your answer" in await hub.ask("/status")
    assert "1. `server`" in await hub.ask("/tasks")
    replies = [await hub.ask("1"), (await hub.reply()).text]
    assert "End or remove it?" in replies[-1]
    replies = [await hub.ask("yes"), (await hub.reply()).text]
    assert "`server` has ended." in replies
    assert not sleepers.alive()
    assert not rig.workdir.exists()
    assert (await rig.exchange("1")).text == "hello"


async def test_a_stop_during_a_pause_does_not_count_the_turn_that_it_drops(rig, hub, host):
    played = await rig.begin("build")
    await start(played, "true")
    await eventually(lambda: len(rig.rows("SELECT * FROM inbox")) == 2)
    played.emit(HostError("5-hour limit", Cause.USAGE_LIMIT))
    assert "usage limit" in (await hub.reply()).text
    assert await hub.ask("/stop") == "Stopped."
    assert not rig.rows("SELECT * FROM inbox")


async def test_in_plan_mode_the_owner_is_asked_even_under_full(rig, hub, host):
    played = await rig.begin("plan first")
    played.emit(Planning(is_on=True))
    played.emit(Said("Planning.", "answer"))
    await hub.reply()
    starting = asyncio.create_task(start(played, "touch made"))
    assert "touch made" in (await hub.reply()).text
    hub.say("no")
    assert "did not allow" in await starting


async def test_its_end_gives_a_turn_in_its_own_project_after_a_switch(rig, hub, host, tmp_path):
    (site := tmp_path / "site").mkdir()
    await rig.restart(projects={"website": site})
    await start_and_answer(rig, f"until [ -e {site}/go ]; do sleep .05; done; exit 1", name="build")
    [choice] = re.findall(r"(\d+)\..*new one in `website`", await hub.ask("/resume"))
    await hub.ask(choice)
    (site / "go").touch()
    played = await host.next()
    assert (played.turn.workdir, played.turn.session) == (rig.workdir, "session-1")
    played.answer()
    await hub.reply()
    assert (await rig.exchange("and here?")).turn.workdir == site
