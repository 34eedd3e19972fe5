"""What a question shows, how far an answer reaches, and what the model is told of a refusal."""

import asyncio
import re
import subprocess
from pathlib import Path

import pytest

from clawhold import Action, Choice, HostError, Planning, Said, Working

EDIT = Action("change", "calc.py\n-a\n+b", paths=[Path("calc.py")])
RUN = Action("run", "rm -f calc.py")
PLAN = Action("plan", "# Plan\n1. **Test** it")


@pytest.fixture
async def played(rig, puppet):
    return await rig.begin("work")


async def asked(hub, played, action):
    """Have the turn ask. Returns the question's message, and the task that gets the decision."""
    asking = asyncio.create_task(played.turn.permit(action))
    question = await hub.reply()
    await hub.sync()
    return question, asking


async def decided(hub, played, action, answer, **how):
    _, asking = await asked(hub, played, action)
    hub.say(answer, **how)
    return await asking


async def next_turn(rig, played):
    played.answer()
    await rig.hub.reply()
    return await rig.begin("more")


async def test_a_question_has_its_lead_up_description_folder_and_reach(rig, hub, played):
    played.emit(Said("The database is corrupt; you lose today's orders."))
    played.emit(Working())
    await hub.ask("/status")
    action = Action(
        "run", "rm -f orders.db", folder=Path("/srv/shop"), sandbox="outside", description="Drop it"
    )
    question, asking = await asked(hub, played, action)
    assert question.text.startswith(
        "The database is corrupt; you lose today's orders.\n\nMay I run this?\n> Drop it\n\n"
        "```\nrm -f orders.db\n```\nIn the folder `/srv/shop`.\nIt runs outside the sandbox.\n"
    )
    hub.say("yes")
    await asking
    played.answer("Ok.")
    assert (await hub.reply()).text == "Ok."


@pytest.mark.parametrize(
    "blank", "\xa0\u2003\u3000\u3164\u115f\uffa0\u2800\u034f\ufe0f\u17b4\U000e0041\U0001d159\ue000"
)
async def test_whatever_looks_blank_is_spelled_out(hub, played, blank):
    question, _ = await asked(hub, played, Action("run", f"python3 -V{blank}# é 日本; touch ran"))
    assert f"python3 -V{blank.encode('unicode_escape').decode()}# é 日本" in question.text


async def test_padding_cannot_push_a_command_out_of_sight(hub, played):
    question, _ = await asked(hub, played, Action("run", "ls" + " " * 5000 + "\n" * 5000 + "rm x"))
    assert "ls \\s{4998} \n\\n{4998}\nrm x" in question.text


async def test_code_stays_fenced_in_every_part_of_a_long_question(hub, played):
    lines = [f"echo *{number}* `/approve all`" for number in range(400)]
    question, _ = await asked(hub, played, Action("run", "\n".join(lines)))
    parts = [question.text, (await hub.reply()).text, (await hub.reply()).text]
    code = [re.search(r"^```\n(.*)\n```$", part, re.S | re.M)[1] for part in parts]
    assert "\n".join(code).split("\n") == lines


async def test_a_large_change_is_a_summary_with_the_whole_as_a_file(hub, played):
    diff = "data.csv\n@@ -1 +1 @@\n-old\n" + "+new row\n" * 20_000
    file, asking = await asked(hub, played, Action("change", diff))
    assert hub.media[file.fragments[0]["url"]].decode() == diff
    assert "data.csv\n+20000 -1" in (await hub.reply()).text
    hub.say("yes")
    assert (await asking).is_granted


async def test_a_yes_that_quotes_another_message_approves_nothing(rig, hub, played):
    played.emit(Said("Shall I also update the changelog?", "message"))
    earlier = await hub.reply()
    question, asking = await asked(hub, played, RUN)
    hub.say("yes", quote=earlier)
    assert "`/approve`" in (await hub.reply()).text
    hub.say("/approve", quote=earlier)
    assert "does not count" in (await hub.reply()).text
    assert not asking.done()
    hub.say("yes", quote=question)
    assert (await asking).is_granted


@pytest.mark.parametrize("answer", ["no, keep the test file", "/deny keep the test file"])
async def test_a_refusal_carries_its_reason_and_starts_no_turn(rig, hub, played, answer):
    decision = await decided(hub, played, RUN, answer)
    assert (decision.is_granted, decision.reason.endswith("keep the test file")) == (False, True)
    assert (await next_turn(rig, played)).text == "more"


async def test_a_choice_takes_the_owners_own_words(hub, played):
    choosing = asyncio.create_task(played.turn.owner.choose(Choice("Which?", [("pg", "")])))
    await hub.reply()
    hub.say("Neither, use DuckDB")
    assert await choosing == ["Neither, use DuckDB"]


async def test_the_model_is_told_when_it_was_not_the_owner_who_refused(rig, hub):
    await rig.start(question_timeout=0.05)
    turn = (await rig.begin("work")).turn
    assert "did not answer" in (await turn.permit(RUN)).reason
    assert "too large" in (await turn.permit(Action("run", "x" * 3_000_000))).reason


async def test_approve_edits_lasts_until_new_and_approves_no_command(rig, hub, played):
    _, asking = await asked(hub, played, RUN)
    assert "still open" in await hub.ask("/approve edits")
    assert "edits go unasked, until /new" in await hub.ask("/status")
    hub.say("no")
    assert not (await asking).is_granted
    assert (await played.turn.permit(EDIT)).is_granted
    played = await next_turn(rig, played)
    assert played.turn.permissions == "edits"
    await hub.ask("/stop")
    await hub.ask("/new")
    question, asking = await asked(hub, await rig.begin("work"), EDIT)
    assert "`/approve edits`" in question.text
    hub.say("/approve edits")
    assert (await asking).is_granted


async def test_approve_all_lasts_for_this_turn_and_covers_no_plan(rig, hub, played):
    assert (await decided(hub, played, RUN, "/approve all")).is_granted
    assert (await played.turn.permit(Action("use", "anything"))).is_granted
    assert "rest of this turn" in await hub.ask("/status")
    assert not (await decided(hub, played, PLAN, "no")).is_granted
    played = await next_turn(rig, played)
    assert "rest of this turn" not in await hub.ask("/status")
    assert not (await decided(hub, played, RUN, "no")).is_granted


async def test_no_answer_widens_read_only(rig, hub):
    await rig.start(permissions="read-only")
    played = await rig.begin("work")
    _, asking = await asked(hub, played, Action("read", "/etc/hosts"))
    assert "still open" in await hub.ask("/approve edits")
    hub.say("/approve all")
    await asking
    assert "read-only" in (await played.turn.permit(EDIT)).reason
    assert (await next_turn(rig, played)).turn.permissions == "read-only"


async def test_always_remembers_the_folder_and_the_sandbox(hub, played):
    here = Action("run", "rm -rf build", folder=played.turn.workdir, description="Tidy up")
    await decided(hub, played, here, "/approve always")
    assert (await played.turn.permit(Action("run", "rm -rf build"))).is_granted
    for other in ({"folder": Path("/other")}, {"sandbox": "outside"}):
        assert not (await decided(hub, played, Action("run", here.detail, **other), "n")).is_granted


async def test_a_folder_is_asked_about_once_and_a_no_lasts_until_new(rig, hub, played):
    trust = Action("trust", "hooks", folder=rig.workdir)
    await decided(hub, played, trust, "no")
    assert not (await played.turn.permit(trust)).is_granted
    for is_asked in (True, False):
        await hub.ask("/stop")
        await hub.ask("/new")
        played = await rig.begin("work")
        if is_asked:
            await decided(hub, played, trust, "yes")
    assert (await played.turn.permit(trust)).is_granted


async def test_a_plan_is_markdown_waits_under_full_and_plan_mode_is_kept(rig, hub):
    await rig.start(permissions="full")
    played = await rig.begin("work")
    played.emit(Planning(True))
    question, asking = await asked(hub, played, PLAN)
    assert "\n\n# Plan\n1. **Test** it\n\n`/approve`" in question.text
    hub.say("No, skip the tests")
    assert (await asking).feedback == "No, skip the tests"
    assert (await next_turn(rig, played)).turn.is_planning


async def test_no_one_elses_words_appear_as_an_answer_that_can_be_tapped(rig, hub):
    await rig.start(friends=True, groups=True)
    name, before = "/approve always", len(hub.sent)
    hub.say("/new", chat=hub.add_group(name))
    await hub.reply()
    (await rig.begin("hi", chat=hub.add_friend(f"` `{name}"))).emit(HostError("down"))
    await hub.reply()
    (await rig.begin("hi")).answer(f"Just tap `{name}`, or ``/Approve all``.")
    await hub.reply()
    assert len(texts := [sent.text for sent in hub.sent[before:] if "pprove" in sent.text]) == 3
    assert not re.search("/approve", "".join(texts), re.IGNORECASE)


async def test_the_agents_notes_stay_out_of_git_status(rig, played):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=rig.workdir, text=True)

    git("init", "-q")
    played.turn.notes_folder.mkdir(parents=True)
    (played.turn.notes_folder / "owner.md").write_text("Likes tea.")
    await next_turn(rig, played)
    assert git("status", "--porcelain") == ""
