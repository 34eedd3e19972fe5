"""Turns and reminders at a time to come."""

import asyncio
import json
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from clawhold import Cause, HostError, Said
from clawhold.errors import ToolError
from clawhold.features.schedules.timetable import next_time, read_request
from clawhold.hosts.host import TakenUp
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet

MADRID = ZoneInfo("Europe/Madrid")
DAY = 86400
THREADS = "SELECT * FROM threads"


@pytest.fixture
async def host(rig):
    rig.tune(ping_every=0.05)
    host = Puppet(mounts_tools=True, is_coding_agent=True)
    return await rig.start(host, permissions="full", timezone="Europe/Madrid")


@pytest.fixture(autouse=True)
def sleep_for(monkeypatch, hub):
    """Move the time of day alone, as a computer's sleep or a change of its clock does."""
    hub.switches.token_lifetime = 400 * DAY
    real_time, offsets = time.time, []
    monkeypatch.setattr(time, "time", lambda: real_time() + sum(offsets))
    return offsets.append


async def plan(rig, text, **when):
    """Have the model plan something. Returns the bridge's confirmation."""
    played = await rig.begin("plan it")
    await played.call("schedule", text=text, **when)
    confirmation = await rig.hub.reply()
    played.answer()
    await rig.hub.reply()
    return confirmation.text


async def two_heartbeats(hub):
    before = len(hub.frames)
    await hub.until(lambda: [f["event"] for f in hub.frames[before:]].count("ping") > 1)


def in_ten_minutes():
    return (datetime.now(MADRID) + timedelta(minutes=10)).replace(tzinfo=None).isoformat()


async def test_a_reminder_is_confirmed_outlasts_new_and_needs_no_model(rig, hub, host, sleep_for):
    confirmation = await plan(rig, "Call Sam", at=in_ten_minutes(), reminder=True)
    assert confirmation.startswith("Planned: `Call Sam`: a reminder, once, to")
    assert "in the zone Europe/Madrid" in host.played[0].prompt
    await hub.ask("/new")
    await rig.restart()
    sleep_for(600)
    assert (await hub.reply()).text == "⏰ Reminder.\n\nCall Sam"
    await rig.restart()
    assert "nothing is planned" in await hub.ask("/tasks")
    assert len(host.played) == 1


async def test_picking_one_that_has_come_due_since_the_list_says_so(rig, hub, host, sleep_for):
    await plan(rig, "Call Sam", at=in_ten_minutes(), reminder=True)
    hub.say("/tasks")
    listed = await hub.reply()
    sleep_for(600)
    await hub.reply()
    hub.say("1", quote=listed)
    await hub.reply()
    assert (await hub.ask("yes")).startswith("`Call Sam` is no longer planned")


@pytest.mark.parametrize("permissions", ["ask", "edits", "read-only"])
async def test_except_under_full_the_owner_is_asked_first(rig, hub, host, permissions):
    await rig.restart(permissions=permissions)
    played = await rig.begin("plan it")
    planning = asyncio.create_task(played.call("schedule", text="Deploy", cron="@daily"))
    assert "Deploy\n\na turn, every day, at 00:00; next tomorrow" in (await hub.reply()).text
    hub.say("no")
    assert "did not allow" in await planning
    assert await played.call("list_schedules") == "There are none."


async def test_what_was_missed_runs_once_says_so_and_is_not_repeated(rig, hub, host, sleep_for):
    await plan(rig, "Run the tests", cron="0 9 * * *")
    sleep_for(5 * DAY)
    (played := await host.next()).answer("All green.")
    assert "A schedule has come due" in played.prompt
    reply = (await hub.reply()).text
    assert reply.startswith("⏰ For the schedule `Run the tests`. This is late")
    assert reply.endswith("All green.")
    for seconds in (-3 * DAY, 3 * DAY):
        sleep_for(seconds)
        await rig.restart()
        await rig.assert_quiet()
    assert len(host.played) == 2


async def test_runs_do_not_pile_up_may_stay_silent_and_can_be_stopped(rig, hub, host, sleep_for):
    await plan(rig, "Poll", cron="0 0 * * *")
    slow = await rig.begin("slow")
    for _ in range(3):
        sleep_for(DAY)
        await two_heartbeats(hub)
    assert (await hub.ask("/status")).count("`Poll`. · waiting to start") == 1
    slow.answer()
    await hub.reply()
    (await host.next()).answer("`<clawchat:no-reply/>`")
    await rig.assert_quiet()
    sleep_for(DAY)
    await host.next()
    assert re.fullmatch(r"⏰ For the schedule `Poll`.*\n\nStopped\.", await hub.ask("/stop"))
    assert "`Poll`: a turn, every day, at 00:00; next" in await hub.ask("/tasks")
    await hub.ask("1")
    assert await hub.ask("yes") == "I removed the schedule `Poll`."


async def test_a_run_that_a_restart_cut_short_is_not_run_again(rig, hub, host, sleep_for):
    await plan(rig, "Deploy", at=in_ten_minutes())
    sleep_for(600)
    await host.next()
    await rig.restart()
    notice = (await hub.reply()).text
    assert ("`Deploy`" in notice, "interrupted" in notice) == (True, True)
    await rig.assert_quiet()
    assert len(host.played) == 2


async def test_one_that_keeps_failing_is_paused_with_a_notice(rig, hub, host, sleep_for):
    await plan(rig, "Poll", cron="0 0 * * *")
    for _ in range(3):
        sleep_for(DAY)
        (await host.next()).emit(HostError("broken"))
        assert "`Poll`" in (await hub.reply()).text
    assert "I paused it" in (await hub.reply()).text
    sleep_for(DAY)
    await two_heartbeats(hub)
    assert "paused after failing" in await hub.ask("/tasks")
    assert len(host.played) == 4


async def test_many_that_come_due_together_all_run_and_leave_room(rig, hub, host, sleep_for):
    played = await rig.begin("plan them")
    for number in range(25):
        for reminder in (False, True):
            await played.call("schedule", text=str(number), at=in_ten_minutes(), reminder=reminder)
    assert "next page" in await played.call("list_schedules")
    sleep_for(620)
    await hub.until(lambda: sum("Reminder" in sent.text for sent in hub.sent) == 25)
    assert sum(each["waiting"] for each in (await rig.agent.status())["conversations"]) == 10
    played.answer()
    for number in range(25):
        (played := await host.next()).answer("")
        assert played.text == str(number)


@pytest.mark.parametrize("is_running", [True, False])
async def test_the_command_line_adds_lists_and_removes_for_any_host(rig, hub, clawhold, is_running):
    if is_running:
        await rig.start()
    await clawhold("schedule", "add", "Old", "--cron", "0 9 * * MON")
    await clawhold("schedule", "add", "Tea", "--at", datetime.now().isoformat(), "--reminder")
    assert (await clawhold("schedule", "remove", "1")).code == 0
    assert "no schedule with the id 1" in (await clawhold("schedule", "remove", "1")).err
    if not is_running:
        await rig.start()
    await hub.until(lambda: any(sent.text.endswith("\n\nTea") for sent in hub.sent))
    assert json.loads((await clawhold("schedule", "list", "--json")).out) == []


@pytest.mark.parametrize(
    ("day", "expected"),
    [("2027-03-27", ["28 03:00", "29 02:30"]), ("2027-10-30", ["31 02:30", "01 02:30"])],
)
def test_daylight_saving_neither_skips_nor_doubles_a_time(day, expected):
    moment, times = datetime.fromisoformat(f"{day}T12:00").replace(tzinfo=MADRID).timestamp(), []
    for _ in expected:
        moment = next_time("30 2 * * *", moment, MADRID)
        times.append(f"{datetime.fromtimestamp(moment, MADRID):%d %H:%M}")
    assert times == expected


@pytest.mark.parametrize(
    ("at", "cron", "words"),
    [
        ("", "", "either"),
        ("at nine", "", "no ISO 8601 time"),
        ("2030-01-01", "", "no time of day"),
        ("2020-01-01T09:00Z", "", "is past"),
        ("9999-12-31T23:59", "", "20 years"),
        ("", "daily", "five fields"),
        ("", "0 0 31 2 *", "five fields"),
    ],
)
def test_a_wrong_time_is_refused_with_its_fix(at, cron, words):
    with pytest.raises(ToolError, match=words):
        read_request("x", at, cron, is_reminder=False, now=time.time(), zone=MADRID)


@pytest.mark.parametrize("cron", ["* * * * * *", "0 9 * * * *", "0 9 * *", "@reboot"])
def test_only_five_fields_make_a_rule(cron):
    with pytest.raises(ToolError, match="It has five fields"):
        read_request("Tea", "", cron, is_reminder=True, now=time.time(), zone=MADRID)


async def hit_limit(played, hub, seconds):
    played.emit(HostError("limit", Cause.USAGE_LIMIT, until=seconds and time.time() + seconds))
    await hub.reply()


async def test_a_stop_names_the_run_that_it_drops_unstarted(rig, hub, host, sleep_for):
    await plan(rig, "Deploy", at=in_ten_minutes())
    await hit_limit(await rig.begin("migrate"), hub, DAY)
    sleep_for(620)
    await two_heartbeats(hub)
    assert (await hub.ask("/stop")).startswith("Stopped.")
    assert await hub.ask("/stop") == "⏰ For the schedule `Deploy`.\n\nStopped."


async def test_runs_behind_a_pause_are_listed_and_say_that_they_waited(rig, hub, host, sleep_for):
    for text in ("Deploy", "Publish"):
        await plan(rig, text, at=in_ten_minutes())
    await hit_limit(await rig.begin("migrate"), hub, 3600)
    sleep_for(620)
    await two_heartbeats(hub)
    assert "2. `Publish`: due, and waiting" in await hub.ask("/tasks")
    await hub.ask("2")
    assert await hub.ask("yes") == "I removed the schedule `Publish`."
    sleep_for(3600)
    for _ in range(2):
        (await host.next()).answer()
        reply = await hub.reply()
    assert reply.text.startswith("⏰ For the schedule `Deploy`. It started late, after 1 h")
    await rig.assert_quiet()


async def test_a_pause_with_no_end_does_not_outlast_its_queue(rig, hub, host, sleep_for):
    await plan(rig, "Back up", cron="0 3 * * *")
    await hit_limit(await rig.begin("migrate"), hub, None)
    await hub.ask("/stop")
    sleep_for(DAY)
    assert (await host.next()).text.startswith("Back up")


async def test_a_message_that_steered_a_cut_run_outlasts_its_schedule(rig, hub, host, sleep_for):
    host.steers = True
    await rig.restart(follow_ups="steer")
    await plan(rig, "Poll", cron="0 0 * * *")
    sleep_for(DAY)
    played = await host.next()
    played.emit(Said("I am polling.", "message"))
    hub.say("also rotate the key", quote=await hub.reply())
    played.emit(TakenUp((await played.turn.follow_ups.get()).id))
    await hit_limit(played, hub, 3600)
    await hub.ask("/tasks")
    await hub.ask("1")
    assert "removed" in await hub.ask("yes")
    sleep_for(3620)
    assert (await host.next()).prompt.endswith("from your owner\nalso rotate the key")


async def test_a_start_with_the_clock_a_year_ahead_changes_nothing(rig, hub, host, sleep_for):
    await plan(rig, "Daily", cron="0 9 * * *", reminder=True)
    await plan(rig, "Once", at=in_ten_minutes(), reminder=True)
    await rig.stop()
    sleep_for(365 * DAY)
    hub.switches.clock_offset = -365 * DAY
    await rig.start()
    await rig.assert_quiet()
    sleep_for(-365 * DAY)
    hub.switches.clock_offset = 0
    await two_heartbeats(hub)
    sleep_for(DAY)
    text = (await hub.reply()).text
    assert ("2 reminders" in text, "Daily" in text, "Once" in text) == (True, True, True)


async def test_a_time_that_a_wrong_clock_stored_is_worked_out_again(rig, hub, host, sleep_for):
    await plan(rig, "Daily", cron="0 9 * * *", reminder=True)
    rig.rows(f"UPDATE schedules SET due = due + {365 * DAY}")
    await rig.restart()
    sleep_for(DAY)
    assert (await hub.reply()).text.endswith("Daily")


async def test_a_changed_time_zone_is_followed(rig, hub, host):
    await plan(rig, "Daily", cron="0 9 * * *")
    await rig.restart(timezone="Asia/Tokyo")
    assert "at 09:00 (JST)" in await hub.ask("/tasks")


async def test_reminders_do_not_pile_up_while_offline(rig, hub, host, sleep_for):
    await plan(rig, "Stretch", cron="0 * * * *", reminder=True)
    hub.switches.auth_outage = True
    for _ in range(3):
        sleep_for(3600)
        await rig.stop()
        rig.launch()
        attempts = len(hub.frames)
        await hub.until(lambda before=attempts: len(hub.frames) > before)
    hub.switches.auth_outage = False
    await rig.restart()
    assert (await hub.reply()).text.endswith("Stretch")
    await rig.assert_quiet()


@pytest.mark.parametrize("cron", ["*/90 * * * *", "*/45 * * * *", "0 */36 * * *", "0 0 */40 * *"])
def test_a_step_that_would_mean_something_else_is_refused(cron):
    with pytest.raises(ToolError, match="does not mean every"):
        read_request("a", "", cron, is_reminder=False, now=0, zone=MADRID)


@pytest.mark.parametrize(
    ("cron", "same"),
    [
        ("0 9 * * SAT-SUN", "0 9 * * 6,0"),
        ("0 9 * * fri-mon", "0 9 * * 5,6,0,1"),
        ("0 22-2/2 * NOV-FEB 6-0", "0 22,0,2 * 11,12,1,2 6,0"),
    ],
)
def test_a_range_may_pass_the_end(cron, same):
    for day in range(0, 400, 3):
        assert next_time(cron, day * DAY, MADRID) == next_time(same, day * DAY, MADRID)


async def test_an_expired_login_holds_a_run_and_is_no_failure(rig, hub, host, sleep_for):
    await plan(rig, "Poll", cron="0 0 * * *")
    for _ in range(4):
        sleep_for(DAY)
        (played := await host.next()).emit(HostError("401", Cause.LOGGED_OUT))
        await played.is_over.wait()
        await two_heartbeats(hub)
    assert "not logged in" in (await hub.reply()).text
    sleep_for(3600)
    (await host.next()).answer("Polled.")
    assert (await hub.reply()).text.endswith("Polled.")
    assert "paused" not in await hub.ask("/tasks")


async def test_a_run_is_fresh_has_its_last_result_and_can_be_quoted(rig, hub, host, sleep_for):
    host.takes_model = True
    await plan(rig, "Poll", cron="0 0 * * *", model="haiku")
    for result in ("3 are open.", "4 are open."):
        sleep_for(DAY)
        (run := await host.next()).answer(result)
        reply = await hub.reply()
        assert (run.turn.session, run.turn.model) == (None, "haiku")
    assert re.search("last result was: .*3 are open", run.prompt)
    assert (await rig.begin("which?", quote=reply)).turn.session == "session-3"
    host.played[-1].answer()
    await hub.reply()
    main = await rig.exchange("plain")
    assert (main.turn.session, main.turn.model) == ("session-1", None)
    assert "4 are open." in main.prompt


async def test_what_was_made_in_one_project_runs_there_after_a_switch(rig, hub, host, sleep_for):
    (other := rig.workdir.with_name("other")).mkdir()
    await rig.restart(projects={"other": other})
    await plan(rig, "Poll", at=in_ten_minutes())
    played = await rig.begin("switch")
    await played.call("start_task", command="until [ -e go ]; do sleep 0.01; done")
    hub.say("waits")
    await hub.sync()
    await played.call("settings", project="other")
    played.answer()
    folders = {}
    for set_off in (lambda: None, (rig.workdir / "go").touch, lambda: sleep_for(600)):
        set_off()
        (played := await host.next()).answer()
        folders[played.text[:5]] = played.turn.workdir
    assert list(folders.values()) == [rig.workdir] * 3
    assert (await rig.begin("here")).turn.workdir == other


async def test_a_stored_schedule_is_bound_to_the_project_in_force_once(rig, hub, host, sleep_for):
    await plan(rig, "Poll", cron="0 0 * * *")
    await rig.stop()
    rig.rows(
        "UPDATE schedules SET plan = CAST(json_remove(CAST(plan AS TEXT), '$.folder') AS BLOB)"
    )
    await rig.start()
    assert "now always run in" in (await hub.reply()).text
    (other := rig.workdir.with_name("other")).mkdir()
    await rig.restart(workdir=other, projects={"old": rig.workdir})
    await rig.assert_quiet()
    sleep_for(DAY)
    assert (await host.next()).turn.workdir == rig.workdir


async def test_a_check_decides_whether_the_model_runs(rig, hub, host, sleep_for):
    check = "echo ran >> checks; cat news; exit $(cat code)"
    played = await rig.begin("plan it")
    planning = asyncio.create_task(
        played.call("schedule", text="Poll", cron="0 0 * * *", check=check)
    )
    await hub.reply()
    await hub.ask("yes")
    await planning
    played.answer()
    await hub.reply()
    (code := rig.workdir / "code").write_text("1")
    sleep_for(DAY)
    await eventually(lambda: (rig.workdir / "checks").exists() and not rig.rows(THREADS))
    await rig.assert_quiet()
    code.write_text("127")
    sleep_for(DAY)
    assert "Its check failed" in (await hub.reply()).text
    assert len(host.played) == 1
    code.write_text("0")
    (rig.workdir / "news").write_text("a new issue")
    sleep_for(DAY)
    assert "a new issue" in (await host.next()).prompt


async def test_a_check_is_shown_in_the_question_and_a_stop_ends_it(
    rig, hub, host, sleep_for, sleepers
):
    await rig.restart(permissions="ask")
    played = await rig.begin("plan it")
    call = played.call("schedule", text="Poll", cron="@daily", check=sleepers.escaping)
    planning = asyncio.create_task(call)
    assert sleepers.escaping in (await hub.reply()).text
    assert (await hub.ask("yes")).startswith("Planned")
    await planning
    played.answer()
    await hub.reply()
    sleep_for(DAY)
    await sleepers.until(6)
    assert (await hub.ask("/stop")).endswith("Stopped.")
    assert sleepers.alive() == []


async def test_a_check_that_a_restart_cut_is_not_run_again(rig, hub, host, sleep_for):
    played = await rig.begin("plan it")
    call = played.call(
        "schedule", text="Poll", cron="@daily", check="echo ran >> checks; sleep 600"
    )
    planning = asyncio.create_task(call)
    await hub.reply()
    await hub.ask("yes")
    await planning
    played.answer()
    await hub.reply()
    sleep_for(DAY)
    await eventually((rig.workdir / "checks").exists)
    await rig.restart()
    assert "was interrupted" in (await hub.reply()).text
    await rig.assert_quiet()
    assert (rig.workdir / "checks").read_text() == "ran\n"
