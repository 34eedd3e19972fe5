"""Side questions, forks and the host's own worktrees, on the real programs."""

import json

from tests.kit.repository import Checkout
from tests.kit.scripted_model import Bash, Call, Hold, Step
from tests.kit.specimens import on


async def begin(rig, specimen, **options):
    checkout = Checkout(rig.workdir).begin()
    await rig.start(specimen.host, permissions="full", **options)
    rig.hub.say("the word is tangerine")
    await rig.hub.reply(timeout=90)
    return checkout


async def reply_with(hub, words):
    while words not in (sent := await hub.reply(timeout=90)).text:
        print("Passed over:", sent.text)
    return sent


@on("claude", "codex", "opencode")
async def test_a_side_question_and_a_fork_work_while_the_main_turn_runs(rig, hub, specimen):
    main, script, hold = await begin(rig, specimen), specimen.model.script, Hold()
    hub.say(script(Step(hold, "Main is done.")))
    await hold.reached()

    hub.say("/btw kumquat? " + script(Step(Bash("touch aside")), Step("Aside.")))
    answer = await reply_with(hub, "Aside.")
    assert answer.text.startswith("💬 Side question 1")
    assert "tangerine" in specimen.seen
    hub.say("DO:say again", quote=answer)
    await reply_with(hub, "again")
    assert "kumquat" in specimen.seen

    hub.say("/fork " + script(Step(Bash("touch forked")), Step("Forked.")))
    answer = await reply_with(hub, "Forked.")
    assert "tangerine" in specimen.seen
    hub.say(script(Step(Bash("touch more")), Step("More.")), quote=answer)
    await reply_with(hub, "More.")
    assert main.git("status", "--porcelain") == ""

    hold.release()
    await reply_with(hub, "Main is done.")
    await hub.ask("DO:say next")
    assert "kumquat" not in json.dumps(specimen.request)
    assert "`forked`, `more`" in await hub.ask("/threads")
    await hub.ask("1")
    hub.say("2")
    await reply_with(hub, "is merged")
    assert main.git("ls-files") == ".gitignore\na.txt\nb.txt\nforked\nmore\n"


@on("claude", "codex", "opencode")
async def test_one_stop_ends_the_processes_of_every_thread(rig, hub, specimen, sleepers):
    await begin(rig, specimen)
    hub.say(f"DO:sh {sleepers.escaping}")
    hub.say(f"/fork DO:sh {sleepers.escaping}")
    await sleepers.until(12)
    hub.say("/stop")
    assert (await reply_with(hub, "Stopped")).text == "Stopped:\n- Main thread\n- 🌿 Fork 1"
    assert sleepers.alive() == []


@on("claude")
async def test_the_thread_follows_the_agent_into_its_worktree_and_back(rig, hub, specimen):
    main, script = await begin(rig, specimen), specimen.model.script
    worktree = rig.workdir / ".claude/worktrees/x"
    steps = [Call("EnterWorktree", {"name": "x"}), Bash("echo there > note.txt")]
    steps.append(Call("mcp__clawhold__send_file", {"path": "note.txt"}))
    hub.say(script(*map(Step, steps), Step("Entered.")))
    assert hub.media[(await hub.reply(timeout=90)).fragments[0]["url"]] == b"there\n"
    await reply_with(hub, "Entered.")
    assert "worktrees/x" in await hub.ask("/status")

    hub.say("/fork " + script(Step(Bash("cp note.txt forked")), Step("Forked.")))
    await reply_with(hub, "Forked.")
    assert not (worktree / "forked").exists()
    assert "· `forked`" in await hub.ask("/threads")

    await rig.restart()
    hub.say(script(Step(Call("ExitWorktree", {"action": "keep"})), Step("Left.")))
    await reply_with(hub, "Left.")
    assert "worktrees/x" not in await hub.ask("/status")
    assert (worktree / "note.txt").exists()
    assert not (main.folder / "note.txt").exists()
