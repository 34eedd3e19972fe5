"""The permission gate: calls that wait for the owner's word, and the verdict that follows."""

import asyncio
from collections.abc import Callable

from ulid import ULID

from clawhold.hub.api.envelope import Call, Refusal
from clawhold.hub.gateway import Gateway
from clawhold.hub.world import Card
from clawhold.lenient import Json


def gated(call: Call, operation: str, perform: Callable[[], object]) -> Json:
    """A repeat is not recognised: it runs again, or raises another card.

    The names of operations, and milliseconds as the unit of `expires_at`, are this hub's own.
    """
    world, switches = call.world, call.world.switches
    if switches.permission == "allow":
        perform()
        return {}
    if switches.permission == "deny":
        raise Refusal(21003, "the owner forbids this", {"operation": operation})
    card = Card(call.agent(), operation, perform)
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
    if outcome in ("approved", "auto_allowed"):
        card.perform()
    about = {"kind": "permission_result", "operation": card.operation, "request_id": card.id}
    verdict = world.frame(
        "message.send",
        {"message_id": f"msg-{ULID()}", "metadata": about | {"outcome": outcome, "reason": ""}},
        chat_id=card.agent.chat.id,
        chat_type="direct",
        sender={"id": "system", "type": "direct", "nick_name": ""},
    )
    gateway.deliver(card.agent, verdict)
