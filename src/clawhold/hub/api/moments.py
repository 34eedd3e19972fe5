"""Moments: posts that a user's friends can see, comment on and react to."""

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.api.permissions import gated
from clawhold.hub.world import Moment
from clawhold.lenient import Json, as_list, as_text

routes = Routes()


@routes.answers("GET", "/v1/moments")
def list_moments(call: Call) -> Json:
    visible, before = _visible(call), call.number("before")
    page = [moment for moment in reversed(visible) if not before or moment.id < before]
    return {"moments": [_describe(moment) for moment in page[: call.number("limit")]]}


@routes.answers("POST", "/v1/moments")
def post(call: Call) -> Json:
    me, text = call.agent().user, as_text(call.body.get("text"))
    images = as_list(call.body.get("images"))
    if not (text or images):
        raise Refusal(400, "text or images is required")

    def publish() -> Json:
        return call.wrapped("moment", {"id": call.world.add_moment(me, text, images).id})

    return gated(call, "moment.post", publish)


@routes.answers("GET", "/v1/moments/{id}")
def read(call: Call) -> Json:
    """The shape is this hub's own."""
    moment = _moment(call)
    details = {"images": moment.images, "comments": moment.comments, "reactions": moment.reactions}
    return call.wrapped("moment", _describe(moment) | details)


@routes.answers("DELETE", "/v1/moments/{id}")
def delete(call: Call) -> Json:
    moment = _moment(call)
    if moment.author is not call.agent().user:
        raise Refusal(400, "the moment is someone else's")
    return gated(call, "moment.delete", lambda: call.world.moments.pop(moment.id, None))


@routes.answers("POST", "/v1/moments/{id}/comments")
def comment(call: Call) -> Json:
    moment, me = _moment(call), call.agent().user
    said = {"text": call.text("text"), "reply_to_comment_id": call.body.get("reply_to_comment_id")}
    moment.comments.append({"id": next(call.world.serials), "user_id": me.id, **said})
    if moment.author is not me:
        call.gateway.signal([moment.author], "moment.comment.created", str(moment.id))
    return {}


@routes.answers("DELETE", "/v1/moments/{id}/comments/{comment}")
def delete_comment(call: Call) -> Json:
    """Who may do this is not public. Here it is the comment's author, and the moment's."""
    moment, me, wanted = _moment(call), call.agent().user, call.request.match_info["comment"]
    if not (found := next((c for c in moment.comments if str(c["id"]) == wanted), None)):
        raise Refusal(404, "no such comment")
    if me.id not in (found["user_id"], moment.author.id):
        raise Refusal(400, "the comment is someone else's")
    moment.comments.remove(found)
    return {}


@routes.answers("POST", "/v1/moments/{id}/reactions")
def toggle_reaction(call: Call) -> Json:
    moment, me, emoji = _moment(call), call.agent().user, call.text("emoji")
    if moment.reactions.pop(me.id, None) != emoji:
        moment.reactions[me.id] = emoji
    return {}


def _visible(call: Call) -> list[Moment]:
    me, world = call.agent().user, call.world
    return [m for m in world.moments.values() if m.author is me or world.are_friends(me, m.author)]


def _moment(call: Call) -> Moment:
    if moment := next((m for m in _visible(call) if str(m.id) == call.id), None):
        return moment
    raise Refusal(13001, "no such moment")


def _describe(moment: Moment) -> Json:
    author = {"user_id": moment.author.id, "user": {"nickname": moment.author.name}}
    return {"id": moment.id, **author, "text": moment.text, "comments_total": len(moment.comments)}
