"""A server that answers in the wrong shape, or refuses one endpoint for good."""

import asyncio
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from msgspec.structs import replace

from clawhold import ClawholdError
from clawhold.errors import PairingError
from clawhold.link.network import open_session
from clawhold.link.timeouts import awake_timeout
from clawhold.store.facts import Profile


def ok(data):
    return {"code": 0, "msg": "ok", "data": data}


def refreshes(hub):
    return sum(path == "/v1/auth/refresh" for path, _ in hub.requests)


@pytest.fixture
async def answers(rig, hub):
    """By the start of a path: a body or an HTTP status. All other calls go on to the hub."""
    answers = {}

    async def handle(request):
        body = await request.read()
        for start, answer in answers.items():
            if request.path.startswith(start):
                await asyncio.sleep(0)
                hub.requests.append((f"odd {start}", {}))
                hub.announce_change()
                is_status = isinstance(answer, int)
                return web.Response(status=answer) if is_status else web.json_response(answer)
        url, headers = hub.url + request.path_qs, request.headers
        async with session.request(request.method, url, data=body, headers=headers) as response:
            return web.Response(status=response.status, body=await response.read())

    async with open_session(hub.url) as session, RawTestServer(handle) as server:
        with rig.agent.stored() as store:
            address = f"http://127.0.0.1:{server.port}"
            store.save_identity(replace(store.identity.value, server=address))
        yield answers
        await rig.stop()


@pytest.mark.parametrize("path", ["/v1/agents/me/owner", "/v1/users/usr_"])
async def test_an_endpoint_that_stays_forbidden_costs_one_refresh(rig, hub, answers, path):
    answers[path] = 403
    rig.tune(refresh_apart=0)
    await rig.start(friends=True)
    for name in "ABCD":
        hub.invalidate(hub.agent.chat, "behavior")
        await rig.exchange("hello", chat=hub.add_friend(name))
    assert (refreshes(hub), hub.gateway.connections) == (1, 2)

    hub.grants[-1].expires = 0  # Other endpoints can still ask for a new token.
    hub.set_behavior("Rhyme.")
    await hub.until(lambda: refreshes(hub) == 2)


@pytest.mark.parametrize(
    "answer", [ok({}), ok(None), ok([]), ok({"url": 5}), {"code": False, "data": {"url": "/a"}}]
)
async def test_a_misshapen_upload_is_an_error_and_sends_nothing(rig, hub, answers, answer):
    answers["/media/upload"] = answer
    (file := rig.workdir / "a.txt").write_text("a")
    await rig.start()
    with pytest.raises(ClawholdError, match="could not be uploaded"):
        await rig.agent.send(file=file)
    await rig.assert_quiet()


@pytest.mark.parametrize("token", [None, 7, " ", "two\nlines"])
async def test_a_misshapen_refresh_keeps_the_tokens(rig, hub, answers, token):
    answers["/v1/auth/refresh"] = ok({"access_token": token, "refresh_token": "new"})
    hub.grants[-1].expires = 0
    rig.launch()
    await hub.until(lambda: hub.requests.count(("odd /v1/auth/refresh", {})) >= 2)
    answers.clear()
    await hub.reply()


@pytest.mark.parametrize(
    "change",
    [{"access_token": "a b"}, {"refresh_token": 1}, {"agent": []}, {"conversation": {"id": " "}}],
)
async def test_a_misshapen_pairing_keeps_the_identity(rig, hub, change):
    agent = {"id": hub.agent.id, "user_id": hub.agent.user.id, "owner_id": hub.owner.id}
    whole = {"agent": agent, "access_token": "a", "refresh_token": "r"}
    whole["conversation"] = {"id": hub.agent.chat.id}
    hub.switches.pairing_errors.append(ok(whole | change))
    before = rig.rows("SELECT * FROM facts")
    with pytest.raises(PairingError, match="incomplete"):
        await rig.pair(repair=True)
    assert rig.rows("SELECT * FROM facts") == before


@pytest.mark.parametrize(
    "data", [{}, {"x": 1}, {"agent": "", "user": []}, {"nickname": 1, "behavior": [], "locale": 2}]
)
def test_a_misshapen_profile_keeps_the_saved_one(data):
    saved = Profile("Claw", "Rhyme.", "es")
    assert saved.updated(data, data) == saved
    assert saved.updated({"nickname": "Claw"}, data) == Profile("Claw", "", "es")


async def test_a_timeout_runs_out_but_not_through_a_stall():
    answer = asyncio.Event()
    async with awake_timeout(0.5):
        await asyncio.sleep(0)
        time.sleep(0.9)
        asyncio.get_running_loop().call_later(0.01, answer.set)
        await answer.wait()
    with pytest.raises(TimeoutError):
        async with awake_timeout(0.05):
            await asyncio.Future()


async def test_a_stall_during_a_heartbeat_keeps_the_connection(rig, hub):
    rig.tune(ping_every=0.05, pong_within=0.5)
    await rig.start()
    hub.switches.full_buffer = True
    known = len(hub.frames)
    await hub.until(lambda: any(frame["event"] == "ping" for frame in hub.frames[known:]))
    time.sleep(0.9)
    hub.switches.full_buffer = False
    await rig.exchange("hello")
    assert hub.gateway.connections == 1


@pytest.mark.parametrize("key", ["userId", "id"])
@pytest.mark.parametrize("is_fragment", [True, False])
async def test_a_mention_counts_under_any_key(rig, hub, key, is_fragment):
    group = hub.add_group("Crabs")
    hub.configure(group, reply_mode="mention")
    await rig.start(groups=True)
    mention = {"kind": "mention", key: hub.agent.user.id, "display": "Claw"}
    frame = hub.message([mention, " hi"] if is_fragment else ["hi"], chat=group)
    frame["payload"]["message"]["context"]["mentions"] = None if is_fragment else [mention]
    hub.deliver(frame)
    assert "hi" in (await rig.host.next()).text


async def test_a_friends_new_name_is_fetched(rig, hub):
    await rig.start(friends=True)
    chat = hub.add_friend("Ann")
    await rig.exchange("hello", chat=chat)
    chat.members[0].name = "Annabel"
    hub.signal("friend.profile_updated", chat.members[0].id)
    assert "Annabel" in (await rig.exchange("again", chat=chat)).turn.full_prompt
