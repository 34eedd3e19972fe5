"""What the owner has allowed beyond one action, and for how long."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clawhold.bridge.asking.answers import Scope
from clawhold.bridge.asking.rules import rules_needed
from clawhold.hosts.asking import GRANTED, REFUSED, Action, Decision
from clawhold.hosts.host import Host
from clawhold.hosts.policy import Policy
from clawhold.store.sessions import Session
from clawhold.store.store import Store

_ONCE = ("trust", "keep", "unasked")
"""These are asked about once, so no wider answer is offered."""


class Offer(NamedTuple):
    """The answers to one question that reach further than a plain yes."""

    scopes: Sequence[Scope] = ()
    rules: Sequence[str] = ()
    """What `/approve rule` would add."""
    lacks_sandbox: bool = False
    """True if `auto` would be among them, with a sandbox that could run."""


class Grants:
    """One turn's view of the standing answers. Only an answer of the owner's adds to them."""

    def __init__(
        self,
        store: Store,
        session_key: str,
        project: Path | None,
        policy: Policy,
        host: Host,
        start_again: Callable[[], object],
    ) -> None:
        """`start_again` ends the turn, and has its job go on in a new one.

        With no `project`, no answer lasts beyond `/new`.
        """
        self.allows_all = False
        """For the rest of this turn."""
        self.policy = policy
        self.host = host
        self.start_again = start_again
        self._store = store
        self._key = session_key
        self._project = project
        self._with_edits = replace(policy, permissions="edits")

    async def consider(self, action: Action) -> Decision | Offer:
        """The answer that the owner has already given, or else what to offer them."""
        if action.runs_later:
            return Offer()
        if standing := self._standing(action):
            return standing
        needed: list[str] = []
        if action.kind == "run" and self._project and self.policy.permissions != "read-only":
            were_edits_seen = self.can_allow_edits and not self._session.allows_edits
            needed = await asyncio.to_thread(
                rules_needed, action, self.policy.workdir, were_edits_seen=were_edits_seen
            )
        missing = [rule for rule in needed if rule not in self._rules]
        return GRANTED if needed and not missing else self._offer(action, missing)

    @property
    def can_allow_edits(self) -> bool:
        return self.policy.permissions == "ask"

    @property
    def explained(self) -> frozenset[str]:
        return self._session.explained

    def mark_explained(self, answers: Iterable[str]) -> None:
        self._store.sessions.update(self._key, explained=self.explained.union(answers))

    def allow(self, action: Action, scope: Scope, offer: Offer) -> bool:
        """Remember a yes. False if it does not reach this action, as `edits` may not."""
        sessions, lasting = self._store.sessions, self._store.grants
        if scope in (Scope.AUTO, Scope.RULE) and scope not in offer.scopes:
            return False
        if scope is Scope.EDITS:
            if self.can_allow_edits:
                sessions.update(self._key, allows_edits=True)
            if action.kind != "plan":
                return self._edits_would_allow(action)
        self.allows_all |= scope is Scope.ALL
        if action.kind == "trust":
            self._store.trusted.set(self._store.trusted.value | {self._digest(action)})
        elif scope is Scope.AUTO and self._project:
            lasting.update(self._project, mode="auto")
        elif scope is Scope.RULE and self._project:
            lasting.update(self._project, rules=self._rules.union(offer.rules))
        elif scope is Scope.ALWAYS and action.is_folder_known:
            sessions.update(self._key, approved=self._session.approved | {self._digest(action)})
        return True

    def refuse(self, action: Action) -> None:
        """A folder is asked about once. Its no lasts until `/new`, so it can be taken back."""
        if action.kind == "trust":
            sessions = self._store.sessions
            distrusted = sessions.get(self._key).distrusted_folders | {str(action.folder)}
            sessions.update(self._key, distrusted_folders=distrusted)

    @property
    def _session(self) -> Session:
        return self._store.sessions.get(self._key)

    @property
    def _rules(self) -> frozenset[str]:
        return self._store.grants.get(self._project).rules if self._project else frozenset()

    def _standing(self, action: Action) -> Decision | None:
        session, digest = self._session, self._digest(action)
        if action.kind in ("plan", "keep", "unasked"):
            return None
        if action.kind == "trust":
            if digest in self._store.trusted.value:
                return GRANTED
            return REFUSED if str(action.folder) in session.distrusted_folders else None
        if self.allows_all or (action.is_folder_known and digest in session.approved):
            return GRANTED
        return GRANTED if session.allows_edits and self._edits_would_allow(action) else None

    def _offer(self, action: Action, rules: Sequence[str]) -> Offer:
        """`auto` stands in the place of `edits`, and a rule in that of `always`."""
        is_plan = action.kind == "plan"
        if action.kind in _ONCE or (is_plan and self.policy.permissions == "full"):
            return Offer()
        wants_auto = self._auto_may_allow(action)
        has_auto = wants_auto and not self.host.missing_for_sandbox()
        has_edits = self.can_allow_edits if is_plan else self._edits_would_allow(action)
        offered = {
            Scope.AUTO: has_auto,
            Scope.RULE: bool(rules),
            Scope.ALWAYS: not (is_plan or rules) and action.is_folder_known,
            Scope.EDITS: has_edits and not has_auto,
            Scope.ALL: not is_plan or self.policy.permissions != "read-only",
        }
        scopes = [scope for scope, is_offered in offered.items() if is_offered]
        return Offer(scopes, rules, lacks_sandbox=wants_auto and not has_auto)

    def _auto_may_allow(self, action: Action) -> bool:
        is_narrower = self.policy.permissions in ("ask", "edits")
        if (
            not (is_narrower and self._project and self.host.has_sandbox)
            or self._session.is_planning
        ):
            return False
        if action.kind != "run":
            return self._edits_would_allow(action)
        wants_out = action.sandbox == "outside" and action.could_stay_inside
        return not (wants_out or action.keeps_running or action.links)

    def _edits_would_allow(self, action: Action) -> bool:
        return self.can_allow_edits and self._with_edits.rule(action) == GRANTED

    def _digest(self, action: Action) -> str:
        """Stored sessions hold these, so the text that is hashed must keep its form."""
        folder = action.folder or self.policy.workdir
        detail = action.detail + ("\n# outside the sandbox" if action.sandbox == "outside" else "")
        # The repr of megabytes would hold up the loop.
        is_huge = len(detail) > 10**5
        short = (
            hashlib.sha256(detail.encode(errors="surrogatepass")).digest() if is_huge else detail
        )
        text = f"(Action(kind={action.kind!r}, detail={short!r}), {folder!r})"
        return hashlib.sha256(text.encode()).hexdigest()
