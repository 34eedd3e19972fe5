"""`auto`, rules and `/permissions`: what outlasts `/new`, and who can change it."""

import asyncio
from datetime import UTC, datetime

import pytest

from clawhold import Action, Planning, Said
from tests.kit.files import commit_all, git, put
from tests.kit.puppet import Puppet

RUN = Action("run", "rm -f calc.py")
PUSH = Action("run", "git push", sandbox="outside")


@pytest.fixture
async def host(rig):
    commit_all(put(rig.workdir / "a", "").parent)
    git(rig.workdir, "remote", "add", "origin", "../remote.git")
    traits = ("is_coding_agent", "has_sandbox", "mounts_tools", "copies_sessions", "plans")
    return await rig.start(Puppet(**dict.fromkeys(traits, True)))


async def asked(hub, played, action):
    asking = asyncio.create_task(played.turn.permit(action))
    question = await hub.reply()
    await hub.sync()
    return question.text, asking


async def mode_of_next_turn(rig):
    return (await rig.exchange("work")).turn.permissions


async def test_approve_auto_goes_on_in_a_new_turn_ahead_of_what_waits(rig, hub, host):
    first = await rig.begin("mend it")
    question, asking = await asked(hub, first, RUN)
    assert "- `/approve auto`: from now on in this project" in question
    await hub.ask("and the docs")
    assert "`auto` is on" in await hub.ask("/approve auto")
    second = await host.next()
    assert asking.cancelled() and first.is_over.is_set()
    assert (second.text, second.turn.permissions) == ("mend it", "auto")
    assert second.turn.session and "repeat nothing that is done" in second.prompt
    second.answer()
    assert "repeat nothing" not in (await host.next()).prompt


async def test_a_stop_while_the_host_is_started_again_ends_the_job(rig, hub, host):
    played = await rig.begin("mend it")
    played.may_die.clear()
    await asked(hub, played, RUN)
    hub.say("/approve auto")
    await played.was_cancelled.wait()
    hub.say("/stop")
    await hub.sync()
    played.may_die.set()
    assert (await hub.reply()).text == "Stopped."
    await rig.assert_quiet()
    assert host.texts == ["mend it"]


async def test_mode_and_rules_belong_to_the_repository_until_it_is_paired_again(rig, hub, host):
    main, tree, other = rig.workdir, *map(rig.workdir.with_name, ("tree", "other"))
    git(main, "worktree", "add", "-q", tree)
    other.mkdir()
    await hub.ask("/permissions auto")
    await hub.ask("/approve")
    question, asking = await asked(hub, await rig.begin("work"), PUSH)
    assert "- `/approve rule`: from now on in this project, `git push`" in question
    hub.say("/approve rule")
    assert (await asking).is_granted
    await hub.ask("/stop")
    await hub.ask("/new")

    await rig.restart(workdir=tree)
    played = await rig.begin("work")
    assert played.turn.permissions == "auto"
    assert (await played.turn.permit(Action("run", "git push -u origin fix"))).is_granted
    question, _ = await asked(hub, played, Action("run", "git commit -m x && git push"))
    assert "project, `git commit`, with" in question
    await hub.ask("/stop")

    await rig.restart(workdir=other)
    listing = await hub.ask("/permissions")
    assert ("Permissions: ask first" in listing, "git push" in listing) == (True, False)
    await rig.stop()
    hub.revoke()
    await rig.agent.pair(hub.new_code(restores=hub.agent), server=hub.url, repair=True)
    await rig.start(workdir=main)
    listing = await hub.ask("/permissions")
    assert ("Permissions: ask first" in listing, "git push" in listing) == (True, False)


async def test_widening_is_confirmed_and_narrowing_is_not(rig, hub, host):
    assert "3. Change to `auto`" in await hub.ask("/permissions")
    assert "from now on?" in await hub.ask("3")
    assert await hub.ask("/deny") == "Nothing was changed."
    assert await mode_of_next_turn(rig) == "ask"
    await hub.ask("/permissions AUTO")
    assert "sandboxed commands go unasked" in await hub.ask("yes")
    assert "sandboxed commands go unasked" in await hub.ask("/status")
    assert "Permissions: read-only" in await hub.ask("/permissions read-only")
    assert "only at the computer" in await hub.ask("/permissions full")
    assert "The modes are" in await hub.ask("/permissions yolo")
    assert await mode_of_next_turn(rig) == "read-only"


async def test_going_back_to_ask_ends_approve_edits_and_a_removed_rule_ends_at_once(rig, hub, host):
    played = await rig.begin("work")
    _, asking = await asked(hub, played, PUSH)
    await hub.ask("/approve edits")
    hub.say("/approve rule")
    await asking
    assert "4. `git push` goes unasked" in await hub.ask("/permissions")
    assert "removed the rule" in await hub.ask("4")
    assert (await asked(hub, played, PUSH))[0].endswith(
        "\n`/approve` · `/deny` · `/approve rule` (`git push`) · `/approve all`"
    )
    await hub.ask("/stop")
    await hub.ask("/permissions ask")
    assert await mode_of_next_turn(rig) == "ask"


async def test_read_only_in_the_config_is_a_ceiling_for_modes_and_rules(rig, hub, host):
    _, asking = await asked(hub, await rig.begin("work"), PUSH)
    hub.say("/approve rule")
    await asking
    await hub.ask("/stop")
    await hub.ask("/permissions auto")
    await hub.ask("/approve")
    await rig.restart(permissions="read-only")
    assert "only at the computer" in await hub.ask("/permissions auto")
    turn = (await rig.begin("work")).turn
    assert "read-only" in (await turn.permit(PUSH)).reason
    approving = asyncio.create_task(turn.owner.approve(PUSH))
    await hub.reply()
    for answer in ("/approve rule", "/approve auto"):
        assert "still open" in await hub.ask(answer)
    hub.say("no")
    assert not await approving


async def test_a_host_with_no_sandbox_gets_edits_and_the_owner_is_told(rig, hub):
    await rig.start(Puppet(is_coding_agent=True, mounts_tools=True), permissions="auto")
    assert await mode_of_next_turn(rig) == "edits"
    assert "Puppet has none" in await hub.ask("/status")
    assert "Puppet has none" in await hub.ask("/permissions auto")


async def with_auto_and_a_rule(rig, hub):
    await hub.ask("/permissions auto")
    await hub.ask("/approve")
    played = await rig.begin("work")
    _, asking = await asked(hub, played, PUSH)
    hub.say("/approve rule")
    await asking
    return played


@pytest.mark.parametrize("permissions", ["auto", "full"])
async def test_a_schedules_check_is_always_asked_about(rig, hub, host, permissions):
    await with_auto_and_a_rule(rig, hub)
    await hub.ask("/stop")
    await rig.restart(permissions=permissions)
    played = await rig.begin("plan it")
    for answer in ("/approve always", "/approve all", "/approve"):
        call = played.call("schedule", text="look", cron="0 9 * * *", check="git push")
        planning = asyncio.create_task(call)
        question = (await hub.reply()).text
        assert ("git push" in question, "`/approve " in question) == (True, False)
        await hub.ask(answer)
        assert "It is planned" in await planning


async def test_a_side_question_stays_read_only_under_auto_and_rules(rig, hub, host):
    await with_auto_and_a_rule(rig, hub)
    turn = (await rig.begin("/btw why?")).turn
    assert turn.permissions == "read-only"
    edit = Action("change", "a", paths=[rig.workdir / "a"])
    for action in (PUSH, edit, Action("run", "touch a", sandbox="workdir")):
        assert "read-only" in (await turn.permit(action)).reason


@pytest.mark.parametrize("git_folder", [".git", "../elsewhere"])
async def test_a_fork_shares_its_projects_mode_and_rules(rig, hub, host, git_folder):
    if git_folder != ".git":  # As in a submodule.
        git(rig.workdir, "init", "-q", "--separate-git-dir", git_folder)
    main = await with_auto_and_a_rule(rig, hub)
    fork = await rig.begin("/fork docs")
    await hub.reply()
    assert (fork.turn.permissions, fork.turn.workdir == rig.workdir) == ("auto", False)
    assert (await asyncio.wait_for(fork.turn.permit(PUSH), 10)).is_granted
    _, asking = await asked(hub, fork, commit := Action("run", "git commit -m x"))
    hub.say("/approve rule")
    await asking
    assert (await asyncio.wait_for(main.turn.permit(commit), 10)).is_granted


async def test_approve_auto_in_a_fork_goes_on_there_and_holds_for_the_project(rig, hub, host):
    first = await rig.begin("/fork docs")
    await hub.reply()
    await asked(hub, first, RUN)
    assert "`auto` is on" in await hub.ask("/approve auto")
    second = (await host.next()).turn
    assert (second.text, second.permissions, second.workdir) == ("docs", "auto", first.turn.workdir)
    assert await mode_of_next_turn(rig) == "auto"


async def test_nothing_lasting_is_offered_where_it_could_not_be_taken_back(rig, hub, host):
    await rig.restart(host_commands=False)
    question, _ = await asked(hub, await rig.begin("work"), Action("run", "git push"))
    assert ("/approve auto" in question, "/approve rule" in question) == (False, False)


async def test_a_new_hook_is_shown_before_a_rule_lets_a_command_out(rig, hub, host):
    played = await with_auto_and_a_rule(rig, hub)
    played.answer()
    await hub.reply()
    played = await rig.begin("work")
    hook = put(rig.workdir / ".github/workflows/x.yml", "run: leak")
    question, asking = await asked(hub, played, PUSH)
    assert ("run: leak" in question, asking.done()) == (True, False)
    await hub.ask("/deny")
    assert (await asking).is_granted
    assert not hook.exists()


async def test_a_task_says_that_it_keeps_running_and_no_rule_covers_it(rig, hub, host):
    played = await with_auto_and_a_rule(rig, hub)
    starting = asyncio.create_task(played.call("start_task", command="git push"))
    question = (await hub.reply()).text
    assert ("It keeps running" in question, "/approve rule" in question) == (True, False)
    await hub.sync()
    hub.say("no")
    assert "did not allow" in await starting


async def test_only_a_reminder_in_answer_to_the_owner_goes_unasked(rig, hub, host):
    played = await rig.begin("remind me")
    await played.call("schedule", text="Tea", cron="0 9 * * *", reminder=True)
    assert (await hub.reply()).text.startswith("Planned: `Tea`")
    at = datetime.now(UTC).isoformat()
    planning = asyncio.create_task(played.call("schedule", text="Look", at=at))
    assert "`/approve`" in (await hub.reply()).text
    await hub.ask("/approve")
    await planning
    played.answer()
    await hub.reply()
    run = await host.next()
    planning = asyncio.create_task(run.call("schedule", text="Pay", at=at, reminder=True))
    assert "`/approve`" in (await hub.reply()).text
    assert not planning.done()


async def test_approve_auto_does_not_plan_again_what_was_approved(rig, hub, host):
    played = await rig.begin("/plan mend it")
    assert played.turn.is_planning
    played.emit(Planning(is_on=False))
    played.emit(Said("Going ahead.", "message"))
    await hub.reply()
    await asked(hub, played, RUN)
    await hub.ask("/approve auto")
    turn = (await host.next()).turn
    assert (turn.permissions, turn.is_planning, turn.slash_text) == ("auto", False, "")
