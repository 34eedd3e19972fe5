"""Direct chats, groups, and the agent's settings for each group."""

from datetime import UTC, datetime

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.api.permissions import gated
from clawhold.hub.world import Chat, User, rfc3339
from clawhold.lenient import Json

_PAGE, _LARGEST_PAGE = 50, 100

routes = Routes()


@routes.answers("GET", "/v1/conversations")
def list_chats(call: Call) -> Json:
    me = call.agent().user
    if not 1 <= (limit := call.number("limit") or _PAGE) <= _LARGEST_PAGE:
        raise Refusal(400, f"limit must be 1 to {_LARGEST_PAGE}")
    rows = [
        _summary(chat) | _peer(chat, me) | {"updated_at": _exact_time(chat.updated or chat.created)}
        for chat in sorted(call.world.chats_of(me), key=lambda chat: chat.updated or chat.created)
    ]
    before = call.request.query.get("before")
    older = [row for row in reversed(rows) if not before or row["updated_at"] < before]
    return {"conversations": older[:limit]}


@routes.answers("GET", "/v1/conversations/{id}")
def read_chat(call: Call) -> Json:
    chat = _chat(call)
    creator = chat.members[0]
    details = {
        "description": chat.description,
        "avatar_url": "",
        "creator_id": creator.id,
        "member_add_policy": "",
        "announcement_revision": 0,
        "created_at": rfc3339(chat.created),
        "updated_at": rfc3339(chat.updated or chat.created),
        "participants": [
            {"user_id": user.id, "role": "owner" if user is creator else "member"}
            for user in chat.members
        ],
    }
    return call.wrapped("conversation", _summary(chat) | details)


@routes.answers("POST", "/v1/conversations/direct")
def open_direct_chat(call: Call) -> Json:
    world, me, peer = call.world, call.agent().user, call.user(call.text("peer_id"))
    if not world.are_friends(me, peer):
        raise Refusal(19012, "not a friend")
    shared = (chat for chat in world.chats_of(me) if not chat.is_group and peer in chat.members)
    chat = next(shared, None) or world.add_chat(Chat([peer, me]))
    return call.wrapped("conversation", {"id": chat.id, "type": "direct"})


@routes.answers("PATCH", "/v1/conversations/{id}")
def change_group(call: Call) -> Json:
    group, changes = _group(call), call.texts("title", "description")

    def change() -> None:
        group.title = changes.get("title", group.title)
        group.description = changes.get("description", group.description)
        group.updated = call.world.now()
        call.gateway.invalidate(group, *changes)

    return gated(call, "group.manage", change)


@routes.answers("POST", "/v1/conversations/{id}/members")
def add_member(call: Call) -> Json:
    group, user = _group(call), call.user(call.text("user_id"))
    if not call.world.are_friends(call.agent().user, user):
        raise Refusal(400, "not a friend")  # The real code is not public.

    def add() -> None:
        if user not in group.members:
            group.members.append(user)
            call.gateway.signal(group.members, "conversation.member_added", group.id)

    return gated(call, "group.manage", add)


@routes.answers("GET", "/v1/conversations/{id}/invite-code")
def read_invite_code(call: Call) -> Json:
    """No group on this hub has a code."""
    _group(call)
    return gated(call, "group.manage", lambda: {"code": None})


@routes.answers("POST", "/v1/conversations/{id}/leave")
def leave(call: Call) -> Json:
    _group(call).members.remove(call.agent().user)
    return {}


@routes.answers("GET", "/v1/agents/me/group-settings")
def group_settings(call: Call) -> Json:
    chats = call.world.chats_of(call.agent().user)
    return {"settings": [{"conversation_id": c.id, **c.settings} for c in chats if c.settings]}


def _chat(call: Call) -> Chat:
    me, chat = call.agent().user, call.world.chats.get(call.id)
    if not chat or me not in chat.members:
        raise Refusal(404, "no such conversation")
    return chat


def _group(call: Call) -> Chat:
    if not (chat := _chat(call)).is_group:
        raise Refusal(400, "not a group")
    return chat


def _exact_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def _summary(chat: Chat) -> Json:
    return {"id": chat.id, "type": "group" if chat.is_group else "direct", "title": chat.title}


def _peer(chat: Chat, me: User) -> Json:
    others = [user for user in chat.members if user is not me]
    return {} if chat.is_group else {"peer": {"nickname": others[0].name}}
