"""Connect codes and tokens."""

from aiohttp import web

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.api.profiles import describe_agent
from clawhold.hub.world import AgentAccount, Code, Grant, World, rfc3339
from clawhold.lenient import Json, as_text

routes = Routes()

_REFRESH_LIFETIME = 60 * 86400


@routes.answers("POST", "/v1/agents/connect/check")
def check(call: Call) -> Json:
    code = call.world.codes.get(as_text(call.body.get("code")))
    status = code.status(call.world.now()) if code else "invalid"
    answer: Json = {"pairable": status == "pending", "status": status}
    if code and status == "pending":
        answer["expires_at"] = rfc3339(code.expires)
        if code.agent:
            answer["bound_agent"] = True
    if user_id := as_text(call.body.get("user_id")):
        if not (saved := _saved_agent(call)):
            answer["user_id_status"] = "unknown" if user_id.startswith("usr_") else "invalid"
        elif saved.owner is not call.world.owner:
            answer["user_id_status"] = "owner_mismatch"
        else:
            answer["user_id_status"] = "deleted" if saved.is_deleted else "live"
    return answer


@routes.answers("POST", "/v1/agents/connect")
def connect(call: Call) -> Json | web.Response:
    if errors := call.world.switches.pairing_errors:
        return web.json_response(errors.popleft())
    platform = call.text("platform")
    if call.body.get("type") != "clawbot":
        raise Refusal(400, "type must be clawbot")
    code = _usable_code(call)
    agent = code.agent = code.agent or _agent_to_pair(call)
    agent.platform, agent.is_deleted, code.spent_by = platform, False, call.device
    tokens = _tokens(call.world.grant(agent, call.device))
    return {"agent": describe_agent(agent), "conversation": {"id": agent.chat.id}, **tokens}


@routes.answers("POST", "/v1/auth/refresh")
def refresh(call: Call) -> Json:
    world, switches = call.world, call.world.switches
    if switches.auth_outage:
        raise Refusal(1, "auth service unavailable", status=503)
    token = call.text("refresh_token")
    grant = next((grant for grant in world.grants if grant.refresh == token), None)
    if not grant or grant.device != call.device or not _spend(world, grant):
        raise Refusal(10003, "invalid refresh token")
    grant.successor = world.grant(grant.agent, call.device)
    if switches.lose_refresh_responses and call.request.transport:
        switches.lose_refresh_responses -= 1
        call.request.transport.abort()
    return _tokens(grant.successor) | {"access_expires_at": rfc3339(grant.successor.expires)}


def _advising(code: int, hint: str, next_action: str) -> Refusal:
    return Refusal(code, hint, {"hint": hint, "next_action": next_action})


def _saved_agent(call: Call) -> AgentAccount | None:
    return next((a for a in call.world.agents if a.user.id == call.body.get("user_id")), None)


def _usable_code(call: Call) -> Code:
    code = call.world.codes.get(as_text(call.body.get("code")))
    if not code:
        raise _advising(16008, "no such code", "ask_owner_new_code")
    if code.status(call.world.now()) == "expired":
        raise _advising(16023, "code expired", "ask_owner_new_code")
    if code.spent_by not in (None, call.device):
        raise _advising(16024, "code redeemed from another device", "reconnect")
    return code


def _agent_to_pair(call: Call) -> AgentAccount:
    if not call.body.get("user_id"):
        return call.world.add_agent()
    if not (saved := _saved_agent(call)):
        raise Refusal(16001, "no such agent")
    if saved.owner is not call.world.owner:
        raise _advising(16014, "the agent is another owner's", "stop")
    return saved


def _spend(world: World, grant: Grant) -> bool:
    """A refresh token works once, or up to twice more within the grace period."""
    if grant.is_void or world.now() > grant.issued + _REFRESH_LIFETIME:
        return False
    if grant.rotated_at is None or grant.successor is None:
        grant.rotated_at = world.now()
        return True
    opens, closes = world.switches.refresh_grace or (1, 0)
    is_in_grace = opens <= world.now() - grant.rotated_at <= closes
    if not is_in_grace or grant.redeemed_again == 2 or grant.successor.rotated_at:
        return False
    grant.redeemed_again += 1
    grant.successor.is_revoked = True
    return True


def _tokens(grant: Grant) -> Json:
    return {"access_token": grant.access, "refresh_token": grant.refresh}
