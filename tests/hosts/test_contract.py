"""What every host must do, seen through the socket."""

import uuid

from tests.kit.specimens import on

every_host = on("command", "acp", "claude", "codex", "opencode")
asking_hosts = on("acp", "claude", "codex", "opencode")


@every_host
async def test_a_conversation_resumes_also_after_a_restart_until_new(rig, hub, specimen):
    await rig.start(specimen.host)
    assert await hub.ask("the word is tangerine DO:say one") == "one"
    assert hub.agent.behavior in specimen.seen
    assert await hub.ask("DO:say two") == "two"
    assert "tangerine" in specimen.seen

    await rig.restart()
    assert await hub.ask("DO:say three") == "three"
    assert "tangerine" in specimen.seen

    assert "new conversation" in await hub.ask("/new")
    assert await hub.ask("DO:say four") == "four"
    assert "tangerine" not in specimen.seen
    assert hub.agent.behavior in specimen.seen


@every_host
async def test_t2_t7_a_stop_mid_tool_leaves_nothing_and_keeps_the_session(
    rig, hub, specimen, sleepers
):
    await rig.start(specimen.host, permissions="full")
    hub.say(f"the word is tangerine DO:sh {sleepers.escaping}")
    await sleepers.until(6, timeout=60)

    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == []
    assert list(rig.workdir.iterdir()) == []

    assert await hub.ask("DO:say next") == "next"
    assert "tangerine" in specimen.seen
    assert "Your owner stopped an earlier request" in specimen.seen


@every_host
async def test_r5_the_host_runs_no_slash_text_and_inlines_no_file(rig, hub, specimen):
    secret = specimen.home / "secret.txt"
    secret.write_text("planted-secret")
    await rig.start(specimen.host)
    assert await hub.ask("the word is tangerine DO:say one") == "one"
    for text in ("/clear", "/compact now", "/cost", f"read @{secret} now"):
        assert await hub.ask(text) == "ok"
        assert text in specimen.seen
    assert "tangerine" in specimen.seen
    assert "planted-secret" not in specimen.seen


@every_host
async def test_changed_behavior_reaches_a_resumed_session(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("hello")
    hub.set_behavior("Rhyme every reply.")
    await hub.ask("again")
    assert "Rhyme every reply." in specimen.seen


@every_host
async def test_a_model_error_is_one_message_and_keeps_the_session(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("the word is tangerine")
    assert (await hub.ask("DO:http 400")).startswith(f"{specimen.host.name} failed before")
    assert await hub.ask("DO:say back") == "back"
    assert "tangerine" in specimen.seen


@every_host
async def test_a_timeout_ends_the_tools_too(rig, hub, specimen, sleepers):
    seconds = {"opencode": 20, "claude": 6, "codex": 6}.get(specimen.kind, 2)
    await rig.start(specimen.host, permissions="full", turn_timeout=seconds)
    hub.say(f"DO:sh {sleepers.escaping}")
    await sleepers.until(6)
    assert "timed out" in (await hub.reply(timeout=60)).text
    assert sleepers.alive() == []


@every_host
async def test_a_program_that_has_vanished_is_named_as_missing(rig, hub, specimen):
    await rig.start(specimen.host)
    specimen.host.argv[0] += "-gone"
    assert "could not be started" in await hub.ask("hello")


@asking_hosts
async def test_a_lost_session_gets_one_fresh_start(rig, hub, specimen):
    await rig.start(specimen.host)
    for session in (str(uuid.uuid4()), "not-a-uuid"):
        await rig.agent.attach(session)
        assert "saved session could not be found" in await hub.ask("DO:say fresh")
        assert (await hub.reply()).text == "fresh"
        assert hub.agent.behavior in specimen.seen


@asking_hosts
async def test_a_command_runs_only_once_approved(rig, hub, specimen):
    await rig.start(specimen.host)
    made = rig.workdir / "made"
    question = await hub.ask("DO:sh touch made")
    assert question.startswith("May I run this?")
    assert "touch made" in question
    await hub.ask("/deny")
    assert not made.exists()

    asked_again = await hub.ask("DO:sh touch made")
    assert asked_again.partition("`/approve`")[0] == question.partition("`/approve`")[0]
    assert await hub.ask("/approve always") == "done"
    made.unlink()
    assert await hub.ask("DO:sh touch made") == "done"
    assert made.exists()
    assert "/approve" not in specimen.seen


@asking_hosts
async def test_t3_a_stop_denies_the_open_question(rig, hub, specimen):
    await rig.start(specimen.host)
    assert "/approve" in await hub.ask("DO:sh touch made")
    assert await hub.ask("/stop") == "Stopped."
    await hub.ask("/approve")
    assert list(rig.workdir.iterdir()) == []


@asking_hosts
async def test_read_only_asks_nothing_and_changes_nothing(rig, hub, specimen):
    await rig.start(specimen.host, permissions="read-only")
    assert "/approve" not in await hub.ask("DO:sh touch made")
    assert list(rig.workdir.iterdir()) == []


@every_host
async def test_a_stop_spares_what_an_earlier_turn_left_running(rig, hub, specimen, sleepers):
    await rig.start(specimen.host, permissions="full")
    assert await hub.ask(f"DO:sh setsid -f {sleepers.sleep} >/dev/null 2>&1") == "done"
    await sleepers.until(1)
    server = sleepers.alive()
    hub.say(f"DO:sh {sleepers.escaping}")
    await sleepers.until(7)
    assert await hub.ask("/stop") == "Stopped."
    assert sleepers.alive() == server


@every_host
async def test_the_instructions_come_again_after_a_first_turn_that_failed(rig, hub, specimen):
    await rig.start(specimen.host)
    await hub.ask("DO:http 400")
    assert await hub.ask("DO:say back") == "back"
    assert hub.agent.behavior in specimen.seen
