"""`/model`, `/compact`, slash text, and what `/status` and the greeting say of the host."""

import re
import time

import pytest

from clawhold import Cause, Compacted, HostError, Model, SessionOpened, ToolStarted, Usage
from clawhold.commands.phrasebook import LANGUAGES, Phrasebook
from clawhold.errors import SetupError
from clawhold.hosts.host import SessionLostError
from clawhold.hosts.own_commands import command_names
from tests.kit.puppet import Puppet


class Coder(Puppet):
    is_coding_agent = takes_model = compacts = plans = steers = mounts_tools = True
    problem = refusal = setup = None
    offered = (Model("big", "Big", ["low", "high"]),)

    async def prepare(self, setup):
        if self.refusal:
            raise SetupError(self.refusal)
        self.setup = setup
        return ()

    async def login_problem(self):
        return self.problem

    async def models(self):
        return self.offered

    def own_commands(self, folder):
        return command_names([folder])


@pytest.fixture
async def other(rig):
    rig.other_hosts = [Coder(name="Other")]
    await rig.start(Coder(), model="configured", friends=True)
    return rig.other_hosts[0]


async def next_turn(hub, host, text="hi"):
    hub.say(text)
    (played := await host.next()).answer()
    await hub.reply()
    return played.turn


async def test_a_change_of_host_starts_afresh_and_outlasts_a_restart(rig, hub, other):
    await rig.exchange("hi")
    assert other.setup is None
    assert "2. Puppet: Big\n3. Other: default\n4. Other: Big" in await hub.ask("/model")
    assert "starts afresh" in await hub.ask("3")
    assert other.setup.guests
    turn = await next_turn(hub, other)
    assert (turn.session, turn.model) == (None, None)

    await rig.restart(Coder(refusal="It is gone."))
    assert (await next_turn(hub, other)).session
    await rig.restart(Coder(name="Newly configured"))
    await rig.exchange("hi")


@pytest.mark.parametrize("obstacle", ["problem", "refusal"])
async def test_a_host_that_is_logged_out_or_unfit_is_not_offered(hub, other, obstacle):
    setattr(other, obstacle, "No.")
    listing = await hub.ask("/model")
    assert "Puppet: Big" in listing
    assert "Other" not in listing


async def test_a_chosen_host_that_is_gone_gives_way_at_the_next_start(rig, hub, other, caplog):
    await hub.ask("/model")
    await hub.ask("3")
    other.refusal = "It is gone."
    await rig.restart()
    await rig.exchange("hi")
    assert "/model chose Other, which cannot be used now" in caplog.text


async def test_a_new_model_takes_up_the_request_that_a_limit_cut(rig, hub, other):
    (await rig.begin("migrate")).emit(HostError("", Cause.USAGE_LIMIT, until=time.time() + 999))
    assert "/model can change to Other" in (await hub.reply()).text
    for text in ("/model", "2", "3"):
        await hub.ask(text)
    turn = (await rig.host.next()).turn
    assert (turn.text, turn.model, turn.effort) == ("migrate", "big", "high")


async def test_compacting_leaves_the_notes_for_the_next_turn(rig, hub, other):
    assert "no conversation to compact" in await hub.ask("/compact")
    await rig.begin("work")
    await hub.ask("/stop")
    played = await rig.begin("/Compact")
    assert played.turn.compacts
    played.emit(Compacted(120_000, 9_000))
    played.answer("")
    assert (await hub.reply()).text == "Compacted from 120,000 to 9,000 tokens."
    assert "stopped an earlier request" in (await rig.exchange("next")).prompt


async def test_slash_text_never_joins_a_running_turn(rig, hub):
    host = await rig.start(Coder(), follow_ups="steer")
    played = await rig.begin("work")
    hub.say("/deploy staging")
    hub.say("/tmp/out.log has it")
    assert "out.log" in (await played.turn.follow_ups.get()).prompt
    played.answer()
    assert (await host.next()).turn.slash_text == "/deploy staging"


async def test_status_shows_the_hosts_figures_while_they_hold(rig, hub, other):
    played = await rig.begin("work")
    played.emit(SessionOpened("one", "real-model"))
    played.emit(Usage(tokens=50, most_tokens=200, cost=1.5))
    played.emit(Usage(limit_used=0.9, limit_resets_at=time.time() + 999))
    played.emit(ToolStarted("1", "make test"))
    await hub.sync()
    status = await hub.ask("/status")
    for words in ("Now: `make test`", "`real-model`", "25% full", "$1.50", "90% used"):
        assert words in status
    played.answer()
    await hub.reply()
    await hub.ask("/new")
    await rig.restart()
    status = await hub.ask("/status")
    assert "90% used" in status
    assert not any(words in status for words in ("Now:", "Context", "$", "waiting"))


async def test_a_host_that_is_logged_out_is_not_called_ready(rig, hub, caplog):
    await rig.start(Coder(problem="Run: puppet login"))
    assert "ready" not in hub.sent[0].text
    assert "Puppet is not logged in" in hub.sent[0].text
    assert str(rig.workdir) in hub.sent[0].text
    assert "Run: puppet login" in caplog.text


@pytest.mark.parametrize("language", LANGUAGES)
async def test_help_with_every_command_fits_a_phone(rig, hub, language):
    await rig.start(Coder(), language=language, projects={"website": rig.workdir})
    text = await hub.ask("/help")
    assert "/model" in text
    assert len(text) <= 600
    named = re.search(r"^- /commands:(.*)", text, re.MULTILINE)[1]
    explained = re.findall(r"^- (/\w+): .", await hub.ask("/commands"), re.MULTILINE)
    assert explained == re.findall(r"/[a-z]+", named)


@pytest.mark.parametrize("language", LANGUAGES)
def test_help_fits_a_phone_with_any_number_of_commands(language):
    words = [*(f"/command{number}" for number in range(99)), "/commands"]
    text = Phrasebook(language).help(["model"], host_commands=words)
    assert ("- /commands: " in text, len(text) <= 600) == (True, True)


async def test_the_owners_own_command_keeps_its_name_in_its_folder(rig, hub, other):
    for name in ("plan", "commands", "model"):
        (rig.workdir / f"{name}.md").touch()
    for text in ("/plan it", "/commands", "/model big"):
        turn = (await rig.exchange(text)).turn
        assert (turn.slash_text, turn.is_planning, turn.model) == (text, False, "configured")
    assert "Which model?" in await hub.ask("/model")
    listed = await hub.ask("/help")
    assert [word in listed for word in ("/plan", "/commands", "/model")] == [False, False, True]
    (rig.workdir / "commands.md").unlink()
    assert "- /model: " in await hub.ask("/commands")


async def test_a_model_is_chosen_by_its_name(rig, hub, other):
    rig.host.offered = [Model("big-2", "Big Two"), Model("big", "Big", ["low", "high"])]
    other.offered = [Model("far", "Far")]
    assert await hub.ask("/model BIG high") == "From now on: Puppet, `Big` (high)."
    turn = await next_turn(hub, rig.host)
    assert (turn.model, turn.effort, other.setup) == ("big", "high", None)
    assert await hub.ask("/model two") == "From now on: Puppet, `Big Two`."
    assert "?\n1. Puppet: Big Two ✓\n2. Puppet: Big\n\n" in await hub.ask("/model bi")
    assert "called `big max`. Which model?\n1. " in await hub.ask("/model big max")
    assert await hub.ask("/model default") == "From now on: Puppet, `default`."
    assert "Other, `Far`. The conversation starts afresh" in await hub.ask("/model far")


async def test_plan_takes_a_picture_and_holds_in_a_session_that_was_lost(rig, hub, other):
    assert not (await rig.exchange("hi")).turn.is_planning
    played = await rig.begin("/plan this page", hub.attachment("page.png", b"\x89PNG\r\n"))
    assert (played.turn.is_planning, played.turn.slash_text) == (True, "")
    played.emit(SessionLostError(""))
    assert (await rig.host.next()).turn.is_planning


async def test_a_model_stays_chosen_when_the_owner_writes_on_at_the_efforts(rig, hub, other):
    await hub.ask("/model")
    assert "high" in await hub.ask("2")
    assert "`Big`" in await hub.ask("fix the build")
    played = await rig.host.next()
    assert (played.text, played.turn.model, played.turn.effort) == ("fix the build", "big", None)


async def test_a_host_that_takes_no_model_has_no_model_command(rig, hub):
    await rig.start(Coder(takes_model=False))
    assert "/model" not in await hub.ask("/help")
    assert (await rig.exchange("/model")).turn.model is None
