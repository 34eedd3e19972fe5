"""The permission gate: calls that wait for the owner's word, and the verdict that follows."""

import asyncio
import json
from collections.abc import Callable

from ulid import ULID

from clawhold.hub.api.envelope import Call, Refusal, Routes
from clawhold.hub.gateway import Gateway
from clawhold.hub.world import Card, GateRule, Switches
from clawhold.lenient import Json, as_object

routes = Routes()

_OPERATIONS = (
    *("friend.add", "friend.accept", "group.manage", "moment.post", "moment.delete"),
    *("friend.reject", "friend.remove"),  # These two names are this hub's own.
)
_REASONS = {
    "approved": "owner_allowed",
    "approved_retry": "owner_allowed",
    "auto_allowed": "policy_allow",
}


@routes.answers("GET", "/v1/agents/me/permissions")
def read_permissions(call: Call) -> Json:
    call.agent()
    rules = {operation: _rule(call.world.switches, operation) for operation in _OPERATIONS}
    return {
        **{name: "deny" if rule == "owner_turn_only" else rule for name, rule in rules.items()},
        "moment.visibility": ["owner", "owner_friends"],
        "permission_windows": {},
    }


def gated(call: Call, operation: str, perform: Callable[[], object]) -> Json:
    """A repeat is not recognised: it runs again, or raises another card.

    An object that `perform` returns is the answer's `data`, or the verdict's `result`.
    Milliseconds as the unit of `expires_at` are this hub's own choice.
    """
    world, switches, agent = call.world, call.world.switches, call.agent()
    rule, body = _rule(switches, operation), json.dumps(call.body, ensure_ascii=False)
    asked = f"{call.request.method} {call.request.path} {body}".removesuffix(" {}")
    if rule == "allow" or (agent, asked) in world.retries:
        world.retries.discard((agent, asked))
        return as_object(perform())
    if rule == "deny":
        raise Refusal(21003, "the owner forbids this", {"operation": operation})
    if rule == "owner_turn_only":
        why = {"allowed": False, "reason": rule, "operation": operation}
        raise Refusal(21007, "the owner did not start this turn", why)
    card = Card(agent, operation, perform, call=asked)
    world.cards.append(card)
    loop = asyncio.get_running_loop()
    loop.call_later(switches.card_lifetime, settle, call.gateway, card, "expired")
    expires_at = int((world.now() + switches.card_lifetime) * 1000)
    pending = {"request_id": card.id, "operation": operation, "expires_at": expires_at}
    raise Refusal(21001, "the owner has been asked", pending)


def settle(gateway: Gateway, card: Card, outcome: str) -> None:
    """Close a card that is still open, and tell its agent in a message that has no body."""
    world = gateway.world
    if card not in world.cards:
        return
    world.cards.remove(card)
    card.outcome = outcome
    about: Json = {"kind": "permission_result", "operation": card.operation, "request_id": card.id}
    about |= {"outcome": outcome, "reason": _REASONS.get(outcome, "")}
    if outcome == "approved_retry":
        world.retries.add((card.agent, card.call))
    elif outcome in ("approved", "auto_allowed") and (result := as_object(card.perform())):
        about["result"] = result
    verdict = world.frame(
        "message.send",
        {"message_id": f"msg-{ULID()}", "metadata": about},
        chat_id=card.agent.chat.id,
        chat_type="direct",
        sender={"id": "system", "type": "direct", "nick_name": ""},
    )
    gateway.deliver(card.agent, verdict)
    world.announce_change()


def _rule(switches: Switches, operation: str) -> GateRule:
    return switches.permissions.get(operation, switches.permission)
