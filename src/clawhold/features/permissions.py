"""`/permissions`: a project's lasting mode and rules, and changing them."""

from collections.abc import Sequence

from clawhold.bridge.plugin import (
    MODES_IN_CHAT,
    ChatCommand,
    ChatSettings,
    Feature,
    Place,
    Reply,
    Timing,
    why_no_sandbox,
)
from clawhold.hosts.host import Turn
from clawhold.hosts.policy import Permissions
from clawhold.protocol.outgoing import code_span
from clawhold.store.store import Store

_IN_SANDBOX = (
    "Edits, and commands in your sandbox, go unasked. That has no network and cannot write to .git,"
    " so for a commit, a push or an install, ask to leave it at once. Keep such a command plain,"
    " with no variable, pipe or redirection, so that your owner's rules can cover it."
)


class ProjectPermissions(Feature):
    """It has no tool: only the owner widens what the agent may do."""

    def __init__(self, settings: ChatSettings, store: Store) -> None:
        self._settings = settings
        self._store = store

    def commands(self) -> Sequence[ChatCommand]:
        return [ChatCommand("/permissions", Timing.AT_ONCE, self._answer, takes_text=True)]

    def instructions(self, turn: Turn) -> str:
        return _IN_SANDBOX if turn.permissions == "auto" else ""

    async def _answer(self, reply: Reply) -> None:
        wanted = reply.text.strip().lower()
        if not wanted:
            await self._show(reply)
        elif self._settings.is_mode_fixed or wanted == "full":
            reply.say(reply.phrases.say("permissions.at_desk"))
        elif mode := next((each for each in MODES_IN_CHAT if each == wanted), None):
            await self._change_mode(reply, mode)
        else:
            modes = ", ".join(map(code_span, MODES_IN_CHAT))
            reply.say(reply.phrases.say("permissions.unknown", modes=modes))

    async def _show(self, reply: Reply) -> None:
        say, settings = reply.phrases.say, self._settings
        rules = sorted(self._store.grants.get(settings.project(reply.place)).rules)
        heading = self._in_force(reply)
        modes = [mode for mode in MODES_IN_CHAT if mode != settings.mode(reply.place)]
        if settings.is_mode_fixed:
            heading, modes = f"{heading}\n{say('permissions.at_desk')}", []
        options = [say("permissions.change_to", mode=self._describe(reply, m)) for m in modes]
        options += [say("permissions.remove", rule=code_span(rule)) for rule in rules]
        if not options:
            reply.say(heading)
        elif (picked := await reply.pick(f"{heading}\n", options)) is None:
            return
        elif picked < len(modes):
            await self._change_mode(reply, modes[picked])
        else:
            self._remove(reply, rules[picked - len(modes)])

    async def _change_mode(self, reply: Reply, mode: Permissions) -> None:
        say, settings, store = reply.phrases.say, self._settings, self._store
        project, host = settings.project(reply.place), settings.hosts.named(reply.place.host)
        if mode == "auto" and (lack := why_no_sandbox(host, reply.phrases)):
            reply.say(lack)
            return
        if MODES_IN_CHAT.index(mode) > MODES_IN_CHAT.index(settings.mode(reply.place)):
            names = {"folder": settings.folder_name(project), "mode": self._describe(reply, mode)}
            if not (is_sure := await reply.confirm(say("permissions.widen", **names))):
                if is_sure is False:
                    reply.say(say("undo.denied"))
                return
        with store.transaction():
            store.grants.update(project, mode=mode)
            # Or an earlier `/approve edits` would overrule it.
            for key, session in store.sessions.all().items():
                is_here = settings.project(Place(workdir=session.workdir)) == project
                if (session.workdir and is_here) or key == reply.line.chat_id:
                    store.sessions.end_approvals(key)
            reply.say(f"{self._in_force(reply)}\n{say('permissions.from_next_turn')}")

    def _remove(self, reply: Reply, rule: str) -> None:
        grants, project = self._store.grants, self._settings.project(reply.place)
        with self._store.transaction():
            grants.update(project, rules=grants.get(project).rules - {rule})
            reply.say(reply.phrases.say("permissions.removed", rule=code_span(rule)))

    def _in_force(self, reply: Reply) -> str:
        settings, place = self._settings, reply.place
        session = self._store.sessions.get(place.thread or reply.line.chat_id)
        name = settings.folder_name(settings.project(place))
        heading = reply.phrases.say("permissions.project", folder=name)
        return f"{heading}\n\n{settings.permissions_line(reply.phrases, session, place)}".rstrip()

    def _describe(self, reply: Reply, mode: Permissions) -> str:
        return f"{code_span(mode)} ({reply.phrases.say(f'permissions.{mode}')})"
