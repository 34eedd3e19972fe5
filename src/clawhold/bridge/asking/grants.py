"""What the owner has allowed beyond one action, and for how long."""

import hashlib
from dataclasses import replace

from clawhold.bridge.asking.answers import Scope
from clawhold.hosts.asking import GRANTED, REFUSED, Action, Decision
from clawhold.hosts.policy import Policy
from clawhold.store.store import Store

_ONCE = ("trust", "keep", "unasked")
"""These are asked about once, so no wider answer is offered."""


class Grants:
    """One turn's view of the standing answers. Only an answer of the owner's adds to them."""

    def __init__(self, store: Store, session_key: str, policy: Policy) -> None:
        self.allows_all = False
        """For the rest of this turn."""
        self._store = store
        self._key = session_key
        self.policy = policy
        self._with_edits = replace(policy, permissions="edits")

    def standing(self, action: Action) -> Decision | None:
        """The answer that the owner has already given, if any."""
        session, digest = self._store.sessions.get(self._key), self._digest(action)
        if action.kind in ("plan", "keep", "unasked"):
            return None
        if action.kind == "trust":
            if digest in self._store.trusted.value:
                return GRANTED
            return REFUSED if str(action.folder) in session.distrusted_folders else None
        if self.allows_all or (action.is_folder_known and digest in session.approved):
            return GRANTED
        return GRANTED if session.allows_edits and self._edits_would_allow(action) else None

    def scopes_for(self, action: Action) -> list[Scope]:
        """The wider answers that are worth offering."""
        is_plan = action.kind == "plan"
        if action.kind in _ONCE or (is_plan and self.policy.permissions == "full"):
            return []
        offered = {
            Scope.ALWAYS: not is_plan and action.is_folder_known,
            Scope.EDITS: self.can_allow_edits if is_plan else self._edits_would_allow(action),
            Scope.ALL: not is_plan or self.policy.permissions != "read-only",
        }
        return [scope for scope, is_offered in offered.items() if is_offered]

    @property
    def can_allow_edits(self) -> bool:
        return self.policy.permissions == "ask"

    def allow(self, action: Action, scope: Scope) -> bool:
        """Remember a yes. False if it does not reach this action, as `edits` may not."""
        sessions = self._store.sessions
        if scope is Scope.EDITS:
            if self.can_allow_edits:
                sessions.update(self._key, allows_edits=True)
            if action.kind != "plan":
                return self._edits_would_allow(action)
        self.allows_all |= scope is Scope.ALL
        if action.kind == "trust":
            self._store.trusted.set(self._store.trusted.value | {self._digest(action)})
        elif scope is Scope.ALWAYS and action.is_folder_known:
            approved = sessions.get(self._key).approved | {self._digest(action)}
            sessions.update(self._key, approved=approved)
        return True

    def refuse(self, action: Action) -> None:
        """A folder is asked about once. Its no lasts until `/new`, so it can be taken back."""
        if action.kind == "trust":
            sessions = self._store.sessions
            distrusted = sessions.get(self._key).distrusted_folders | {str(action.folder)}
            sessions.update(self._key, distrusted_folders=distrusted)

    def _edits_would_allow(self, action: Action) -> bool:
        return self.can_allow_edits and self._with_edits.rule(action) == GRANTED

    def _digest(self, action: Action) -> str:
        """Stored sessions hold these, so the text that is hashed must keep its form."""
        folder = action.folder or self.policy.workdir
        detail = action.detail + ("\n# outside the sandbox" if action.sandbox == "outside" else "")
        text = f"(Action(kind={action.kind!r}, detail={detail!r}), {folder!r})"
        return hashlib.sha256(text.encode()).hexdigest()
