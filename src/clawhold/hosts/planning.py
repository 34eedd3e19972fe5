"""Deciding a request while the host is in plan mode, which no permissions widen."""

from dataclasses import replace

from clawhold.hosts.asking import Action, Decision
from clawhold.hosts.host import Turn

_NOT_YET = Decision(False, "You are in plan mode. Change nothing until the owner approves a plan.")


async def permit_while_planning(turn: Turn, action: Action) -> Decision:
    if action.kind in ("read", "send", "plan"):
        return await turn.permit(action)
    if action.kind == "change":
        return _NOT_YET
    ruled = turn.policy.rule(action)
    if ruled and not ruled.is_granted:
        return ruled
    return await turn.owner.ask(replace(action, must_ask=True))
