"""A usage limit or an expired login is a pause, not a failure."""

import time

import pytest

from clawhold import Cause, HostError, Retrying, Said, ToolStarted
from clawhold.bridge.places.usage_pause import UsagePause, after_refusal
from clawhold.bridge.queue.job import Job
from clawhold.bridge.tasks import Tasks
from clawhold.store.facts import Pause
from clawhold.store.inbox import LocalRequest, Origin, State
from clawhold.store.sessions import Place
from tests.kit.puppet import Puppet

HOUR = 3600


@pytest.fixture
async def host(rig, monkeypatch):
    monkeypatch.setattr("clawhold.bridge.places.usage_pause._MARGIN", 0)
    return await rig.start(Puppet(is_coding_agent=True), timezone="Asia/Tokyo")


async def hit_limit(rig, seconds, waiting=()):
    """Cut a request short, with messages behind it. Returns the notice."""
    played = await rig.begin("migrate")
    for text in waiting:
        rig.hub.say(text)
    await rig.hub.sync()
    until = seconds and time.time() + seconds
    played.emit(HostError("5-hour limit", Cause.USAGE_LIMIT, until=until))
    return (await rig.hub.reply()).text


async def answer_all(rig, count):
    prompts = []
    for _ in range(count):
        (played := await rig.host.next()).answer(played.text)
        assert (await rig.hub.reply()).text == played.text
        prompts.append(played.prompt)
    await rig.assert_quiet()
    return ["go on from where it stopped" in prompt for prompt in prompts]


async def test_at_its_end_the_cut_request_goes_on_and_then_the_rest(rig, host):
    notice = await hit_limit(rig, 0.5, ["two", "three"])
    assert "usage limit, which ends" in notice
    assert "(JST)" in notice
    assert await answer_all(rig, 3) == [True, False, False]
    assert host.texts == ["migrate", "migrate", "two", "three"]
    assert host.played[1].turn.session == "session-1"


@pytest.mark.parametrize("seconds", [HOUR, None, -HOUR])
async def test_the_pause_outlasts_a_restart_and_a_new_message_tries_at_once(
    rig, hub, host, seconds
):
    assert ("names no end" in await hit_limit(rig, seconds, ["two"])) == (seconds != HOUR)
    await rig.restart()
    status = await hub.ask("/status")
    assert all(words in status for words in ("No turn", "2 messages are waiting", "Paused"))
    await rig.assert_quiet()
    assert host.texts == ["migrate"]
    hub.say("three")
    assert await answer_all(rig, 3) == [True, False, False]


async def test_a_limit_that_ended_while_the_computer_slept_is_noticed(rig, host, monkeypatch):
    rig.tune(ping_every=0.05)
    await rig.restart()
    await hit_limit(rig, HOUR)
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 2 * HOUR)
    assert await answer_all(rig, 1) == [True]


async def test_stop_drops_the_cut_request_alone(rig, hub, host):
    await hit_limit(rig, HOUR, ["two"])
    assert await hub.ask("/stop") == "Stopped. 1 message is waiting."
    hub.say("three")
    assert await answer_all(rig, 2) == [False, False]
    assert host.texts == ["migrate", "two", "three"]


async def test_what_the_cut_turn_said_is_not_held_until_the_limit_ends(rig, hub, host):
    played = await rig.begin("migrate")
    played.emit(Said("Half is done."))
    played.emit(HostError("limit", Cause.USAGE_LIMIT))
    assert (await hub.reply()).text == "Half is done."


async def test_the_second_unforeseen_failure_in_a_row_suggests_new(rig, hub, host):
    async def suggests_new():
        (await rig.begin("hi")).emit(HostError("400 odd"))
        return "/new" in (await hub.reply()).text

    assert not await suggests_new()
    await rig.exchange("hi")
    assert [await suggests_new() for _ in range(2)] == [False, True]
    await hub.ask("/new")
    assert not await suggests_new()


async def test_a_new_behind_the_cut_request_is_answered_once_that_is_stopped(rig, hub, host):
    await hit_limit(rig, HOUR)
    hub.say("/new")
    (await host.next()).emit(HostError("limit", Cause.USAGE_LIMIT, until=time.time() + HOUR))
    await hub.reply()
    assert (await hub.ask("/stop")).startswith("Stopped.")
    assert "new conversation" in (await hub.reply()).text


def test_the_waits_double_from_a_quarter_of_a_minute_to_half_an_hour():
    pause, waits = Pause(), []
    for _ in range(9):
        pause = after_refusal(pause, HostError("429", Cause.USAGE_LIMIT), now=100)
        waits.append(pause.retry_at - 100)
    assert waits == [15, 30, 60, 120, 240, 480, 960, 1800, 1800]
    assert after_refusal(pause, HostError("402", Cause.NO_CREDIT), now=100).retry_at is None


@pytest.mark.parametrize(
    ("cause", "words"), [(Cause.USAGE_LIMIT, "names no end"), (Cause.LOGGED_OUT, "(`pup login`)")]
)
async def test_it_is_tried_again_unasked_and_told_once(rig, hub, host, monkeypatch, cause, words):
    monkeypatch.setattr("clawhold.bridge.places.usage_pause._FIRST_WAIT", 0.01)
    rig.tune(retry_notice=0)
    host.login_command = "pup login"
    await rig.restart()
    hub.say("migrate")
    hub.say("two")
    await hub.sync()
    (await host.next()).emit(HostError("no", cause))
    assert words in (await hub.reply()).text
    for _ in range(2):
        (played := await host.next()).emit(Retrying())
        played.emit(HostError("no", cause))
    assert await answer_all(rig, 2) == [True, False]
    (await rig.begin("later")).emit(HostError("no", cause))
    assert words in (await hub.reply()).text


async def test_a_logout_outlasts_a_restart_and_a_new_message_gets_word_of_it(rig, hub, host):
    (await rig.begin("migrate")).emit(HostError("401", Cause.LOGGED_OUT))
    notice = (await hub.reply()).text
    await rig.restart()
    assert "until you log in" in await hub.ask("/status")
    (await rig.begin("two")).emit(HostError("401", Cause.LOGGED_OUT))
    assert (await hub.reply()).text == notice
    assert host.texts == ["migrate", "migrate"]


async def test_a_try_that_got_further_starts_the_waits_over(rig, hub, host, monkeypatch):
    monkeypatch.setattr("clawhold.bridge.places.usage_pause._FIRST_WAIT", 0.01)
    await hit_limit(rig, None)
    waits = []
    played = await host.next()
    for events in ([], [ToolStarted("1")]):
        for event in [*events, HostError("429", Cause.USAGE_LIMIT)]:
            played.emit(event)
        played = await host.next()
        waits += rig.rows("SELECT CAST(value AS TEXT) ->> 'wait' FROM facts WHERE name = 'pause'")
    assert waits == [(0.02,), (0.01,)]


async def test_turns_that_meet_one_limit_are_each_cut_and_told_of_once(rig):
    jobs = [
        Job([LocalRequest(name, "chat", Origin.DESK, "work", 0)], Place("", "")) for name in "ab"
    ]
    error, tasks = HostError("429", Cause.USAGE_LIMIT), Tasks()
    with rig.agent.stored() as store:
        pause = UsagePause(store, tasks)
        for job in jobs:
            store.inbox.add(job.request, State.WAITING)
        assert [pause.begin(job, error, has_got_further=False) for job in jobs] == [True, False]
        assert all(map(pause.has_cut, jobs))
        for job in jobs:
            assert pause.is_on
            store.inbox.remove(job.items)
            pause.lift_if_needless()
        assert not pause.is_on
    await tasks.close()


async def test_a_side_question_tries_at_once_too(rig, hub, host):
    await hit_limit(rig, HOUR)
    hub.say("/btw why?")
    assert {(await host.next()).text, (await host.next()).text} == {"migrate", "why?"}


async def test_a_limit_holds_only_the_hosts_that_have_met_it(rig):
    with rig.agent.stored() as store:
        pause = UsagePause(store, Tasks())
        for name, held in (("one", [True, False]), ("two", [True, True])):
            request = LocalRequest(name, "chat", Origin.DESK, "work", 0, "")
            error = HostError("", Cause.NO_CREDIT)
            pause.begin(Job([request], Place(name, "/")), error, has_got_further=False)
            assert [pause.holds("one"), pause.holds("two")] == held
