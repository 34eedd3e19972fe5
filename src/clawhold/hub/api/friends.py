"""Friendships, and the requests that lead to them."""

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.api.permissions import gated
from clawhold.hub.api.profiles import describe_user
from clawhold.hub.gateway import Gateway
from clawhold.hub.world import FriendRequest, User
from clawhold.lenient import Json, as_text

routes = Routes()


def ask(gateway: Gateway, sender: User, recipient: User, greeting: str) -> FriendRequest:
    request = FriendRequest(next(gateway.world.serials), sender, recipient, greeting)
    gateway.world.friend_requests.append(request)
    gateway.signal([recipient], "friend.request", sender.id)
    return request


def reply(gateway: Gateway, request: FriendRequest, *, accept: bool) -> None:
    """Close a request that is still open."""
    world, sender, recipient = gateway.world, request.sender, request.recipient
    if request not in world.friend_requests:
        return
    world.friend_requests.remove(request)
    if accept:
        world.friendships.add(frozenset([sender, recipient]))
        gateway.signal([sender], "friend.added", recipient.id)
        gateway.signal([recipient], "friend.added", sender.id)


@routes.answers("GET", "/v1/friendships")
def list_friends(call: Call) -> Json:
    me, world = call.agent().user, call.world
    return {"friends": [describe_user(u) for u in world.users.values() if world.are_friends(me, u)]}


@routes.answers("POST", "/v1/friendships")
def add_friend(call: Call) -> Json:
    me, other = call.agent().user, call.user(call.text("user_id"))
    greeting = as_text(call.body.get("greeting"))
    return gated(call, "friend.add", lambda: ask(call.gateway, me, other, greeting))


@routes.answers("DELETE", "/v1/friendships/{id}")
def remove_friend(call: Call) -> Json:
    pair = frozenset([call.agent().user, call.user(call.id)])
    return gated(call, "friend.remove", lambda: call.world.friendships.discard(pair))


@routes.answers("GET", "/v1/friendships/requests/{way:incoming|outgoing}")
def list_requests(call: Call) -> Json:
    """The shape is this hub's own."""
    me, is_incoming = call.agent().user, call.request.match_info["way"] == "incoming"
    requests = [
        {"id": r.id, "from_id": r.sender.id, "to_id": r.recipient.id, "greeting": r.greeting}
        for r in call.world.friend_requests
        if me is (r.recipient if is_incoming else r.sender)
    ]
    return {"requests": requests}


@routes.answers("POST", "/v1/friendships/requests/{id}/{verb:accept|reject}")
def answer_request(call: Call) -> Json:
    me, verb = call.agent().user, call.request.match_info["verb"]
    mine = {str(r.id): r for r in call.world.friend_requests if r.recipient is me}
    if not (request := mine.get(call.id)):
        raise Refusal(404, "no such request")
    return gated(
        call, f"friend.{verb}", lambda: reply(call.gateway, request, accept=verb == "accept")
    )
