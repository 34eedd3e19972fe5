"""Messages that join a running turn, and those that only make sense together."""

import asyncio

import pytest

from clawhold import HostError, Said, TakenUp
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet
from tests.kit.samples import PNG


@pytest.fixture
async def host(rig):
    return await rig.start(Puppet(steers=True, gathers_attachments=True))


@pytest.fixture
async def running(hub, host):
    """The id of a request, and its turn."""
    return hub.say("work"), await host.next()


async def offered(played):
    return await asyncio.wait_for(played.turn.follow_ups.get(), 20)


@pytest.mark.parametrize("quoted", ["request", "finding"])
async def test_a_quote_of_the_turn_joins_it_and_is_marked_once_taken_up(rig, hub, running, quoted):
    request, played = running
    played.emit(Said("It uses spaces.", "message"))
    finding = await hub.reply()
    correction = hub.say("Use tabs.", quote=finding if quoted == "finding" else request)
    follow_up = await offered(played)
    assert follow_up.prompt.endswith("Use tabs.")
    assert "1 message is waiting" in await hub.ask("/status")
    assert [(r.message_id, r.emoji) for r in hub.reactions] == [(correction, "📥")]

    played.emit(TakenUp(follow_up.id))
    await hub.until(lambda: hub.reactions[1:])
    assert [(r.message_id, r.emoji) for r in hub.reactions[1:]] == [(correction, "👀")]
    played.answer()
    await hub.reply()
    await rig.restart()
    await rig.assert_quiet()
    assert rig.host.texts == ["work"]


async def test_plain_messages_commands_and_quotes_of_older_talk_queue(rig, hub, host):
    await rig.exchange("earlier")
    older, request = hub.sent[-1], hub.say("work")
    played = await host.next()
    hub.say("plain")
    hub.say("about that", quote=older)
    hub.say("/help", quote=request)
    hub.say("the only one", quote=request)
    assert (await offered(played)).prompt.endswith("the only one")
    assert played.turn.follow_ups.empty()


@pytest.mark.parametrize("ending", ["stop", "answer", "failure", "restart"])
async def test_without_its_receipt_a_follow_up_runs_next_and_once(rig, hub, running, ending):
    request, played = running
    hub.say("Use tabs.", quote=request)
    await offered(played)
    match ending:
        case "stop":
            hub.say("/stop")
        case "answer":
            played.answer()
        case "failure":
            played.emit(HostError("crashed"))
        case "restart":
            await rig.restart()
    await hub.reply()
    (await rig.host.next()).answer()
    await hub.reply()
    await rig.assert_quiet()
    assert rig.host.texts == ["work", "Use tabs."]
    assert [reaction.emoji for reaction in hub.reactions] == ["📥"]


async def test_the_reply_to_an_async_question_joins_and_the_next_message_queues(hub, running):
    _, played = running
    played.emit(Said("Which database?", "question"))
    await hub.reply()
    await hub.sync()
    hub.say("sqlite")
    hub.say("and another thing")
    assert (await offered(played)).prompt.endswith("sqlite")
    await hub.ask("/status")
    assert played.turn.follow_ups.empty()


async def test_with_steer_every_message_joins_but_none_from_after_a_new(rig, hub, host):
    await rig.restart(follow_ups="steer")
    played = await rig.begin("work")
    for text in ("one", "/new", "two"):
        hub.say(text)
    assert (await offered(played)).prompt.endswith("one")
    await hub.ask("/status")
    assert played.turn.follow_ups.empty()


async def test_a_host_that_cannot_steer_queues_and_its_help_promises_nothing(rig, hub, host):
    assert "quote" in await hub.ask("/help")
    await rig.restart(Puppet(), follow_ups="steer")
    assert "correct" not in await hub.ask("/help")
    request = hub.say("work")
    played = await rig.host.next()
    hub.say("Use tabs.", quote=request)
    await hub.ask("/status")
    assert played.turn.follow_ups.empty()
    played.answer()
    assert (await rig.host.next()).text == "Use tabs."


async def test_bare_photos_and_the_question_after_them_are_one_turn(rig, hub, host):
    rig.tune(gathering=60)
    await rig.restart()
    for number in range(3):
        hub.say(hub.attachment(f"{number}.png", PNG))
    played = await rig.exchange("Compare these")
    assert (played.text, len(played.turn.files)) == ("Compare these", 3)
    await rig.assert_quiet()


async def test_a_bare_photo_waits_only_a_moment_and_a_stop_drops_it(rig, hub, host):
    hub.say(hub.attachment("a.png", PNG))
    assert await hub.ask("/stop") == "Stopped."
    rig.tune(gathering=0.01)
    await rig.restart()
    assert len((await rig.exchange(hub.attachment("b.png", PNG))).turn.files) == 1
    assert len(host.played) == 1


async def test_a_message_that_waited_long_tells_its_age_before_the_owners_text(rig, hub, host):
    assert "ago" not in (await rig.exchange("fresh")).prompt
    await rig.stop()
    hub.say("Is it raining now?")
    hub.switches.clock_offset = 3 * 3600
    await rig.start()
    prompt = (await host.next()).prompt
    assert '{"sent": "3 hours ago"}' in prompt
    assert prompt.endswith("Is it raining now?")


async def test_a_follow_up_that_cannot_be_prepared_is_logged_and_runs_next(
    rig, hub, host, monkeypatch, caplog
):
    async def follow_up(self, job):
        raise ZeroDivisionError

    monkeypatch.setattr("clawhold.bridge.owner.briefing.Briefing.follow_up", follow_up)
    request, played = hub.say("more work"), await rig.host.next()
    hub.say("Use tabs.", quote=request)
    await eventually(lambda: "a follow-up raised" in caplog.text)
    played.answer()
    assert (await rig.host.next()).text == "Use tabs."
