import asyncio
import contextlib
import stat

import pytest

from clawhold.errors import PairingError, SetupError, UnreachableError
from clawhold.hub.world import User
from clawhold.store.store import Store
from tests.kit.processes import eventually


def refusal(code, **data):
    return {"code": code, "msg": "no", "data": data}


@pytest.mark.parametrize("paste", [" {}\r\n", '"{}"', "'{}'", "“{}”", "\u200b{}\u00a0", "`{}`."])
async def test_a_pasted_code_works_like_a_clean_one(unpaired, hub, paste):
    assert await unpaired.agent.pair(paste.format(hub.new_code()), server=hub.url + "/") == "Claw"
    assert unpaired.agent.is_paired


async def test_each_bad_code_has_its_own_plain_message(unpaired, hub):
    spent = hub.new_code()
    hub.codes[spent].spent_by = "another device"
    cases = {
        "what is this": "not a connect code",
        "ABCD1234": "code is invalid",
        hub.new_code(expired=True): "has expired",
        spent: "already used on another device",
    }
    for code, words in cases.items():
        with pytest.raises(PairingError, match=words):
            await unpaired.agent.pair(code, server=hub.url)
    assert not unpaired.agent.is_paired


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ([refusal(16025, retry_after_seconds=0)] * 2, "rate limiting"),
        ([refusal(16014)], "another account"),
        ([refusal(16999, hint="Ask support", next_action="novel")], "16999.*Ask support"),
        ([refusal(16998, next_action="reconnect")], "16998.*reconnect prompt"),
        ([refusal(16025, next_action="novel", retry_after_seconds=0)], "rate limiting"),
        ([refusal(400)] * 2, "code 400"),
        ([{"code": 0, "data": {}}], "incomplete"),
    ],
)
async def test_each_refusal_has_its_own_plain_message(unpaired, hub, answers, words):
    hub.switches.pairing_errors.extend(answers)
    with pytest.raises(PairingError, match=words):
        await unpaired.pair()


async def test_a_rate_limit_is_waited_out_once(unpaired, hub):
    hub.switches.pairing_errors.append(refusal(16025, retry_after_seconds=0))
    await unpaired.pair()
    assert unpaired.agent.is_paired


async def test_a_rate_limit_that_names_no_time_means_a_minute(unpaired, hub, caplog):
    hub.switches.pairing_errors.append(refusal(16025, retry_after_seconds=None))
    pairing = asyncio.create_task(unpaired.pair())
    await eventually(lambda: "Trying once more" in caplog.text)
    pairing.cancel()
    await asyncio.wait([pairing])
    assert "in 60 s" in caplog.text


@pytest.mark.parametrize("answer", [refusal(400), {"code": 16997, "msg": "Unknown platform"}])
async def test_a_refused_platform_label_gives_way_to_openclaw(unpaired, hub, answer):
    hub.switches.pairing_errors.append(answer)
    await unpaired.pair()
    labels = [body["platform"] for path, body in hub.requests if path == "/v1/agents/connect"]
    assert labels == ["claudecode", "openclaw"]


async def test_a_wrong_server_is_named(unpaired, hub):
    with pytest.raises(SetupError, match="not a server address"):
        await unpaired.agent.pair(hub.new_code(), server="127.0.0.1")
    with pytest.raises(UnreachableError, match="HTTP 404"):
        await unpaired.agent.pair(hub.new_code(), server=f"{hub.url}/elsewhere")


async def test_a_working_identity_is_kept_unless_repair_is_given(rig, hub):
    code = hub.new_code()
    with pytest.raises(PairingError, match="--repair"):
        await rig.agent.pair(code, server=hub.url)
    await rig.agent.pair(code, server=hub.url, repair=True)
    assert len(hub.agents) == 1


async def test_another_accounts_code_is_left_unspent(rig, hub):
    hub.owner = User("Someone else")
    with pytest.raises(PairingError, match="another account"):
        await rig.pair(repair=True)
    assert [code.spent_by for code in hub.codes.values()][-1] is None


async def test_if_the_saved_agent_is_gone_a_new_one_starts_with_nothing_of_it(rig, hub, puppet):
    await rig.exchange("hello")
    await rig.stop()
    hub.agents.clear()
    await rig.pair(repair=True)
    await rig.start()
    assert (await rig.exchange("hello")).turn.session is None


async def test_the_environment_names_the_server_and_its_socket(unpaired, hub, monkeypatch):
    monkeypatch.setenv("CLAWCHAT_BASE_URL", hub.url)
    monkeypatch.setenv("CLAWCHAT_WEBSOCKET_URL", hub.socket_url + "?elsewhere")
    await unpaired.agent.pair(hub.new_code())
    with unpaired.agent.stored() as store:
        assert store.identity.value.socket_url.endswith("/ws?elsewhere")


async def test_state_and_journals_are_private_and_have_one_holder(rig, puppet):
    folder = rig.agent.home.folder
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    names = ["state.db", "state.db-wal", "state.db-shm", "lock", "control.sock"]
    assert modes == dict.fromkeys(names, 0o600)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for second_holder in (rig.agent.run(puppet), rig.pair(repair=True)):
        with pytest.raises(SetupError, match="already running"):
            await second_holder
    await rig.exchange("the first is undisturbed")


async def test_pairing_again_ends_all_trust(rig):
    with contextlib.closing(Store(rig.agent.home.database)) as store:
        store.trusted.set(frozenset({"/some/folder"}))
    await rig.pair(repair=True)
    with rig.agent.stored() as store:
        assert not store.trusted.value
