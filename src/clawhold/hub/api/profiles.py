"""Users, the agent's own record, and its plugin report."""

import re

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.world import AgentAccount, User, rfc3339
from clawhold.lenient import Json, as_text

routes = Routes()

_LONGEST_BEHAVIOR = 3000
_REPORT_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def describe_user(user: User) -> Json:
    shown = {"nickname": user.name, "avatar_url": user.avatar_url, "bio": user.bio}
    return {"id": user.id, **shown, "type": "agent" if user.is_agent else "user"}


def describe_agent(agent: AgentAccount) -> Json:
    return describe_user(agent.user) | {
        "id": agent.id,
        "owner_id": agent.owner.id,
        "user_id": agent.user.id,
        "type": "clawbot",
        "behavior": agent.behavior,
        "visibility": "private",
        "status": "active",
        "platform": agent.platform,
        "created_at": rfc3339(agent.chat.created),
    }


@routes.answers("GET", "/v1/users/{id}")
def read_user(call: Call) -> Json:
    me = call.agent().user
    return call.wrapped("user", describe_user(me if call.id == "me" else call.user(call.id)))


@routes.answers("PATCH", "/v1/users/me")
def change_user(call: Call) -> Json:
    me = call.agent().user
    changes = call.texts("nickname", "bio", "avatar_url")
    me.name = changes.get("nickname", me.name)
    me.bio = changes.get("bio", me.bio)
    me.avatar_url = changes.get("avatar_url", me.avatar_url)
    return call.wrapped("user", describe_user(me))


@routes.answers("GET", "/v1/users/search")
def search(call: Call) -> Json:
    """The shape is this hub's own."""
    call.agent()
    if (call.number("limit") or 0) > 100:
        raise Refusal(400, "limit is at most 100")
    wanted = call.request.query.get("q", "").casefold()
    found = [user for user in call.world.users.values() if wanted in user.name.casefold()]
    return {"users": [describe_user(user) for user in found[: call.number("limit") or 20]]}


@routes.answers("GET", "/v1/agents/me/owner")
def read_owner(call: Call) -> Json:
    owner = call.agent().owner
    locale = {"locale": owner.locale} if owner.locale else {}
    return call.wrapped("user", describe_user(owner) | locale)


@routes.answers("GET", "/v1/agents/{id}")
def read_agent(call: Call) -> Json:
    agent = call.agent()
    if call.id != agent.id:
        raise Refusal(404, "no such agent")
    return call.wrapped("agent", describe_agent(agent))


@routes.answers("PATCH", "/v1/agents/{id}")
def change_agent(call: Call) -> Json:
    call.agent()
    raise Refusal(16005, "an agent changes its profile at /v1/users/me")


@routes.answers("PATCH", "/v1/agents/me/behavior")
def change_behavior(call: Call) -> Json:
    agent, behavior = call.agent(), call.body.get("behavior")
    if not isinstance(behavior, str) or len(behavior) > _LONGEST_BEHAVIOR:
        raise Refusal(400, f"behavior must be a string of at most {_LONGEST_BEHAVIOR} characters")
    agent.behavior = behavior
    call.gateway.invalidate(agent.chat, "behavior")
    return {}


@routes.answers("POST", "/v1/agents/me/plugin-report")
def take_own_report(call: Call) -> Json:
    call.agent()
    return take_report(call)


@routes.answers("POST", "/v1/agents/plugin-report")
def take_report(call: Call) -> Json:
    call.texts(
        *("device_id", "platform", "plugin_version"),
        *("agent_version", "runtime_name", "runtime_version"),
    )
    report = call.body
    if "wiki_report_id" in report and not _REPORT_ID.fullmatch(as_text(report["wiki_report_id"])):
        raise Refusal(400, "wiki_report_id is malformed")
    tier, ceiling = report.get("capability_tier", 1), report.get("capability_ceiling", 4)
    if not all(type(level) is int and 1 <= level <= 4 for level in (tier, ceiling)):
        raise Refusal(400, "a capability's tier and ceiling are integers from 1 to 4")
    if ceiling < tier:
        raise Refusal(22004, "the ceiling is below the tier")
    call.world.reports.append(report)
    return {}
