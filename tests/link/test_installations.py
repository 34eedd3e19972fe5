"""One agent and several installations: only one of them is ever online."""

import shutil

import pytest
from msgspec.structs import replace

from clawhold import PairingLostError
from clawhold.errors import PairingError
from tests.kit.rig import Rig


@pytest.fixture
async def second(hub, tmp_path):
    (tmp_path / "second").mkdir()
    rig = Rig(hub, tmp_path / "second")
    yield rig
    await rig.stop()


async def take_over(hub, second):
    await second.agent.pair(hub.new_code(restores=hub.agent), server=hub.url)
    await second.start()


def sent_as(hub, key):
    return [frame["payload"][key] for frame in hub.frames if frame["event"] == "connect"]


async def test_a_second_machine_takes_over_until_the_first_reclaims(rig, hub, puppet, second):
    await take_over(hub, second)
    assert "clawhold reclaim" in str(await rig.failure())
    await second.exchange("once")

    rig.launch()  # As a service would after a reboot.
    assert isinstance(await rig.failure(), PairingLostError)
    assert (await rig.agent.status())["superseded"]
    assert hub.gateway.connections == 2

    assert rig.agent.reclaim()
    await rig.start()
    assert "taken over" in str(await second.failure())
    await rig.exchange("back")
    assert [played.text for played in puppet.played] == ["back"]
    assert not rig.agent.reclaim()


async def test_a_copy_of_the_state_is_another_installation(rig, hub, second):
    await rig.start()
    await rig.stop()
    shutil.copytree(rig.agent.home.root, second.agent.home.root)
    await rig.start()
    await second.start()
    assert "taken over" in str(await rig.failure())
    first, restarted, copy = sent_as(hub, "install_id")
    assert first == restarted != copy


async def test_a_backup_on_a_renamed_machine_goes_on_where_it_was(rig, hub, puppet, monkeypatch):
    await rig.stop()
    home = rig.agent.home.root
    shutil.copytree(home.rename(home.with_name("backup")), home)
    monkeypatch.setattr("socket.gethostname", lambda: "renamed")
    hub.switches.replay_to_new_device = False
    hub.say("meanwhile")
    await rig.start()
    assert (await puppet.next()).text == "meanwhile"


async def test_an_earlier_identity_keeps_its_device_until_it_is_paired_again(rig, hub):
    with rig.agent.stored() as store:
        shared = store.identity.value.device_id
        store.save_identity(replace(store.identity.value, device_id="earlier"))
    await rig.start()
    hub.close_sockets(4010)
    await rig.failure()
    await rig.pair(repair=True)
    await rig.start()
    assert sent_as(hub, "device_id") == ["earlier", shared]


async def test_the_hub_leaves_another_device_online(rig, hub, puppet, second):
    await second.agent.pair(hub.new_code(restores=hub.agent), server=hub.url)
    with second.agent.stored() as store:
        store.save_identity(replace(store.identity.value, device_id="another"))
    await second.start()
    assert len(hub.gateway.peers) == 2


@pytest.mark.parametrize("is_revoked", [False, True])
async def test_another_agents_reconnect_code_changes_nothing(rig, hub, puppet, is_revoked):
    await rig.exchange("hello")
    await rig.stop()
    if is_revoked:
        with rig.agent.stored() as store:
            store.save_identity(store.identity.value.with_tokens("", ""))
    tables = ("facts", "sessions", "transcript")
    before = [rig.rows(f"SELECT * FROM {table}") for table in tables]
    code = hub.new_code(restores=hub.add_agent())
    for _ in range(2):  # The second time, the server only says that the code is spent.
        with pytest.raises(PairingError, match="for another agent"):
            await rig.agent.pair(code, server=hub.url, repair=not is_revoked)
    assert [rig.rows(f"SELECT * FROM {table}") for table in tables] == before


async def test_the_command_line_names_the_way_back(clawhold, hub):
    run = ("--agent", "work", "--host", "command", "--", "cat")
    await clawhold.pair("--agent", "work")
    bridge = await clawhold.run(*run)
    hub.close_sockets(4010)
    assert await bridge.wait() == 78
    assert "clawhold reclaim --agent work" in clawhold.log.read_text()
    assert (await clawhold("run", *run)).code == 78
    for command in (["status"], ["doctor", *run]):
        assert "clawhold reclaim --agent work" in (await clawhold(*command)).out
    assert "Now start it" in (await clawhold("reclaim", "--agent", "work")).out
    await clawhold.run(*run)


@pytest.mark.parametrize(
    ("config", "flags", "label"),
    [
        ('host = "codex"', [], "codex"),
        ('host = "codex"', ["--host", "claude"], "claudecode"),
        ('host = "command"', [], "clawhold"),
        ("not toml", [], "claudecode"),
    ],
)
async def test_the_platform_label_is_the_hosts(clawhold, hub, config, flags, label):
    clawhold.home.mkdir()
    (clawhold.home / "config.toml").write_text(config)
    await clawhold.pair(*flags)
    assert hub.agent.platform == label


async def test_a_message_whose_turn_has_begun_does_not_run_on_the_next_machine(rig, hub, second):
    await take_over(hub, second)
    await second.stop()
    rig.tune(sync_ack_after=60)
    await rig.start()
    played = await rig.begin("deploy")
    await played.turn.send("On it.")
    await hub.reply()
    await second.start()
    assert "taken over" in str(await rig.failure())
    assert (await second.begin("next")).text == "next"


async def test_the_owner_hears_what_a_takeover_cut_off_and_it_never_runs(rig, hub, puppet, second):
    await rig.begin("long job")
    hub.say("then drop the table")
    await hub.sync()
    before = len(hub.sent)
    await take_over(hub, second)
    await rig.failure()
    told = [sent.text for sent in hub.sent[before:]]
    assert sum("My work on `long job` was interrupted" in text for text in told) == 1
    assert sum(text.endswith("no answer:\n- `then drop the table`") for text in told) == 1
    assert (await second.agent.status())["connected"]

    rig.agent.reclaim()
    await rig.start()
    await second.failure()
    assert (await rig.begin("back")).text == "back"
    assert puppet.texts == ["long job", "back"]
