"""The hub's REST API, called by hand."""

from datetime import datetime
from unittest.mock import ANY

import aiohttp
import pytest

from tests.hub.wire import META_EVENTS


def form(content, name="file"):
    data = aiohttp.FormData()
    data.add_field(name, content, filename="a.png", content_type="image/png")
    return data


async def signals(client):
    return [(f["payload"]["type"], f["payload"]["entity_id"]) for f in await client.answers_to()]


@pytest.mark.parametrize(
    ("method", "path", "status"), [("GET", "/v1/novel", 404), ("PUT", "/v1/moments", 405)]
)
async def test_an_unknown_route_fails_in_the_envelope(client, method, path, status):
    assert await client.call(method, path) == {"code": status, "msg": ANY, "data": None}
    assert client.status == status


@pytest.mark.parametrize("status", [200, 401, 403])
async def test_a_bad_token_is_refused_before_anything_else(hub, client, status):
    hub.switches.bad_token_status, client.token = status, "wrong"
    for path in (
        "conversations/cnv_0",
        "conversations",
        "friendships",
        "moments/1",
        "users/search",
    ):
        assert ((await client.call("GET", f"/v1/{path}"))["code"], client.status) == (401, status)


async def test_a_code_lasts_half_an_hour_and_a_refresh_token_sixty_days(hub, client):
    code = hub.new_code()
    checked = (await client.post("/v1/agents/connect/check", code=code))["data"]
    expires = datetime.fromisoformat(checked["expires_at"]).timestamp()
    assert expires == pytest.approx(hub.now() + 1800, abs=30)
    hub.switches.clock_offset = 1801
    assert (await client.pair(code))["code"] == 16023

    hub.switches.clock_offset = 59 * 86400
    renewed = await client.post("/v1/auth/refresh", refresh_token=client.paired["refresh_token"])
    expires = datetime.fromisoformat(renewed["data"]["access_expires_at"]).timestamp()
    assert expires == hub.grants[-1].expires
    hub.switches.clock_offset += 61 * 86400
    late = await client.post("/v1/auth/refresh", refresh_token=renewed["data"]["refresh_token"])
    assert late["code"] == 10003


async def test_pairing_revives_a_deleted_agent_and_a_null_user_id_makes_another(hub, client):
    agent, code = client.paired["agent"], hub.new_code()
    assert set(agent) == {
        *("id", "owner_id", "user_id", "type", "nickname", "avatar_url", "bio", "behavior"),
        *("visibility", "status", "platform", "created_at"),
    }
    hub.agent.is_deleted = True
    assert (await client.call("GET", "/v1/users/me"))["code"] == 401
    checked = await client.post("/v1/agents/connect/check", code=code, user_id=agent["user_id"])
    assert checked["data"]["user_id_status"] == "deleted"
    assert (await client.pair(code, user_id=agent["user_id"]))["data"]["agent"] == agent
    assert (await client.pair(hub.new_code(), user_id=None))["data"]["agent"]["id"] != agent["id"]


async def test_an_agent_changes_its_name_as_a_user_and_its_behavior_as_an_agent(hub, client):
    await client.replayed(META_EVENTS)
    own = f"/v1/agents/{hub.agent.id}"
    assert (await client.call("PATCH", own, nickname="Pinch"))["code"] == 16005
    await client.data("PATCH", "/v1/users/me", nickname="Pinch", bio="A crab")
    await client.data("PATCH", "/v1/agents/me/behavior", behavior="Rhyme.")
    assert (await client.call("PATCH", "/v1/agents/me/behavior", behavior="x" * 3001))["code"]
    agent = (await client.data("GET", own))["agent"]
    assert (agent["nickname"], agent["bio"], agent["behavior"]) == ("Pinch", "A crab", "Rhyme.")
    assert [frame["payload"] for frame in await client.answers_to()] == [{"scope": ["behavior"]}]
    found = await client.data("GET", "/v1/users/search?q=pin&limit=5")
    assert [user["id"] for user in found["users"]] == [hub.agent.user.id]
    assert (await client.call("GET", f"/v1/agents/{hub.agent.user.id}"))["code"] == 404


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ({"capability_tier": 1, "capability_ceiling": 2, "wiki_report_id": "r_1"}, 0),
        ({"capability_tier": 3, "capability_ceiling": 2}, 22004),
        ({"capability_tier": "L1"}, 400),
        ({"wiki_report_id": "a b"}, 400),
        ({"plugin_version": 1}, 400),
    ],
)
async def test_a_plugin_report_is_taken_whole_or_not_at_all(hub, client, more, code):
    report = {"device_id": "d", "platform": "x", **more}
    assert (await client.call("POST", "/v1/agents/me/plugin-report", **report))["code"] == code
    assert (await client.post("/v1/agents/plugin-report", **report))["code"] == code
    assert hub.reports == ([] if code else [report] * 2)


async def test_a_direct_chat_needs_a_friendship(hub, client):
    hub.switches.permission = "allow"
    await client.replayed()
    ann, bo = hub.add_user("Ann"), hub.add_user("Bo")
    assert (await client.call("POST", "/v1/conversations/direct", peer_id=ann.id))["code"] == 19012

    await client.data("POST", "/v1/friendships", user_id=ann.id, greeting="Hi")
    hub.request_friendship(bo)
    [outgoing] = (await client.data("GET", "/v1/friendships/requests/outgoing"))["requests"]
    [incoming] = (await client.data("GET", "/v1/friendships/requests/incoming"))["requests"]
    assert (outgoing["to_id"], outgoing["greeting"], incoming["from_id"]) == (ann.id, "Hi", bo.id)
    hub.answer_friendship(hub.friend_requests[0])
    await client.data("POST", f"/v1/friendships/requests/{incoming['id']}/reject")
    assert await signals(client) == [("friend.request", bo.id), ("friend.added", ann.id)]
    friends = (await client.data("GET", "/v1/friendships"))["friends"]
    assert [friend["nickname"] for friend in friends] == ["Owner", "Ann"]

    opened = await client.data("POST", "/v1/conversations/direct", peer_id=ann.id)
    assert await client.data("POST", "/v1/conversations/direct", peer_id=ann.id) == opened
    group = hub.add_group("Club")
    newest = (await client.data("GET", "/v1/conversations"))["conversations"]
    times = [chat.pop("updated_at") for chat in newest]
    assert newest[:2] == [
        {"id": group.id, "type": "group", "title": "Club"},
        {**opened["conversation"], "title": "", "peer": {"nickname": "Ann"}},
    ]
    older = await client.data("GET", f"/v1/conversations?before={times[1]}")
    assert [chat["id"] for chat in older["conversations"]] == [newest[2]["id"]]
    assert (await client.call("GET", "/v1/conversations?limit=101"))["code"] == 400
    assert len((await client.data("GET", "/v1/conversations?limit=1"))["conversations"]) == 1
    await client.data("DELETE", f"/v1/friendships/{ann.id}")
    assert (await client.call("POST", "/v1/conversations/direct", peer_id=ann.id))["code"] == 19012


async def test_a_gated_call_waits_for_the_owner_and_a_repeat_raises_a_second_card(hub, client):
    await client.replayed(META_EVENTS)
    group = hub.add_group("Club")
    path = f"/v1/conversations/{group.id}"
    asked = [await client.call("PATCH", path, title="Crabs") for _ in range(2)]
    assert [(answer["code"], answer["data"]) for answer in asked] == [
        (21001, {"request_id": card.id, "operation": "group.manage", "expires_at": ANY})
        for card in hub.cards
    ]
    first, second = hub.cards
    hub.decide(first, "denied")
    assert group.title == "Club"
    hub.decide(second)
    denied, changed, approved = await client.answers_to()
    assert (denied["sender"]["id"], denied["payload"]["metadata"]["outcome"]) == (
        "system",
        "denied",
    )
    assert changed["payload"] == {"scope": ["title"]}
    assert approved["payload"]["metadata"] == {
        "kind": "permission_result",
        "operation": "group.manage",
        "outcome": "approved",
        "reason": "owner_allowed",
        "request_id": second.id,
    }
    assert (await client.data("GET", path))["conversation"]["title"] == "Crabs"


async def test_a_gated_call_can_expire_be_forbidden_or_go_through(hub, client):
    await client.replayed()
    group, ann = hub.add_group("Club"), hub.add_friend("Ann").members[0]
    path = f"/v1/conversations/{group.id}"
    assert (await client.call("POST", f"{path}/members", user_id=hub.add_user("Bo").id))[
        "code"
    ] == 400
    hub.switches.card_lifetime = 0
    await client.call("POST", f"{path}/members", user_id=ann.id)
    assert (await client.socket.receive_json())["payload"]["metadata"]["outcome"] == "expired"
    hub.switches.permission = "deny"
    forbidden = await client.call("POST", f"{path}/members", user_id=ann.id)
    assert (forbidden["code"], forbidden["data"]) == (21003, {"operation": "group.manage"})
    assert ann not in group.members

    hub.switches.permission = "allow"
    await client.data("POST", f"{path}/members", user_id=ann.id)
    assert await signals(client) == [("conversation.member_added", group.id)]
    await client.data("POST", f"{path}/leave")
    assert group.members == [hub.owner, ann]


async def test_moments_are_posted_paged_answered_and_deleted(hub, client):
    hub.add_moment(hub.add_user("Stranger"), "unseen")
    owners = hub.add_moment(hub.owner, "sunny")
    own = (await client.data("POST", "/v1/moments", text="hello", images=[]))["moment"]["id"]
    await client.data("POST", f"/v1/moments/{owners.id}/comments", text="nice")
    await client.data("POST", f"/v1/moments/{owners.id}/reactions", emoji="👍")
    assert owners.reactions == {hub.agent.user.id: "👍"}
    assert [m["id"] for m in (await client.data("GET", "/v1/moments?limit=1"))["moments"]] == [own]
    assert (await client.data("GET", f"/v1/moments?before={own}"))["moments"] == [
        {
            "id": owners.id,
            "user_id": hub.owner.id,
            "user": {"nickname": "Owner"},
            "text": "sunny",
            "comments_total": 1,
        }
    ]
    assert (await client.call("DELETE", f"/v1/moments/{own}"))["code"] == 21001
    assert (await client.data("GET", f"/v1/moments/{own}"))["moment"]["text"] == "hello"
    hub.decide(hub.cards[0])
    assert (await client.call("GET", f"/v1/moments/{own}"))["code"] == 13001


async def test_a_reaction_toggles_and_only_ones_own_comment_can_be_deleted(hub, client):
    moment = hub.add_moment(hub.owner, "sunny")
    path = f"/v1/moments/{moment.id}"
    for emoji, left in [("👍", ["👍"]), ("🎉", ["🎉"]), ("🎉", [])]:
        await client.data("POST", f"{path}/reactions", emoji=emoji)
        assert list(moment.reactions.values()) == left
    moment.comments.append(owners := {"id": 99, "user_id": hub.owner.id, "text": "warm"})
    await client.data("POST", f"{path}/comments", text="nice")
    await client.data("DELETE", f"{path}/comments/{moment.comments[1]['id']}")
    assert (await client.call("DELETE", f"{path}/comments/99"))["code"] == 400
    assert moment.comments == [owners]


async def test_the_rules_can_be_read_and_a_verdict_brings_the_result(hub, client):
    await client.replayed()
    hub.switches.permissions["friend.add"] = "deny"
    rules = await client.data("GET", "/v1/agents/me/permissions")
    assert [rules[op] for op in ("friend.add", "group.manage", "moment.post")] == [
        "deny",
        "ask",
        "allow",
    ]
    await client.call("GET", f"/v1/conversations/{hub.add_group('Club').id}/invite-code")
    hub.decide(hub.cards[0])
    [verdict] = await client.answers_to()
    assert verdict["payload"]["metadata"]["result"] == {"code": None}


async def test_uploads_fail_with_a_matching_status(hub, client):
    async def refusal(data):
        return (await client.call("POST", "/media/upload", form=data))["code"], client.status

    avatar = await client.data("POST", "/v1/files/upload-url", form=form(b"png"))
    assert avatar == {"url": ANY, "mime": "image/png", "size": 3}
    assert hub.media[avatar["url"]] == b"png"
    assert await refusal(form(b"png", "other")) == (40001, 400)
    assert await refusal(form(b"")) == (40002, 400)
    hub.switches.upload_errors.append(41501)
    assert await refusal(form(b"png")) == (41501, 415)
    client.token = "wrong"
    assert await refusal(form(b"png")) == (40101, 401)


async def test_an_upload_needs_only_the_token(hub, client):
    headers = {"Authorization": f"Bearer {client.token}"}
    url = f"{hub.url}/media/upload"
    async with client.session.post(url, data=form(b"png"), headers=headers) as response:
        assert (await response.json())["code"] == 0


async def test_an_agent_registers_changes_and_removes_a_mini_app(client):
    path, app = "/v1/agents/me/apps", {"app_id": "a1", "name": "Chart", "url": "https://a.test"}
    assert (await client.call("POST", path, name="Chart"))["code"] == 400
    await client.data("POST", path, **app | {"name": "Draft"})
    await client.data("POST", path, **app)
    assert await client.data("GET", path) == {"apps": [app]}
    await client.data("DELETE", f"{path}/a1")
    assert await client.data("GET", path) == {"apps": []}
    assert (await client.call("DELETE", f"{path}/a1"))["code"] == 404
