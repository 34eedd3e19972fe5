"""`/model`: choosing a model and its effort from the hosts' own lists."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clawhold.bridge.plugin import (
    ChatCommand,
    ChatSettings,
    Feature,
    Job,
    Reply,
    Timing,
    UsagePause,
)
from clawhold.errors import ClawholdError
from clawhold.hosts.host import Host, Model, Turn
from clawhold.protocol.outgoing import code_span
from clawhold.store.sessions import Session
from clawhold.store.store import Store

_LISTS_WITHIN = 30
_MOST_LISTED = 40


class _Offer(NamedTuple):
    """A row of the list."""

    host: Host
    model: Model


class Models(Feature):
    """Lists the models of the host in use, and of any other that is installed and logged in."""

    def __init__(
        self, settings: ChatSettings, store: Store, pause: UsagePause, log: logging.Logger
    ) -> None:
        self._settings = settings
        self._store = store
        self._pause = pause
        self._log = log
        self._hosts = settings.hosts

    def commands(self) -> Sequence[ChatCommand]:
        command = ChatCommand("/model", Timing.QUEUED, self._choose, takes_text=True)
        return [command] if self._hosts.current.takes_model else []

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        return replace(turn, effort=(turn.model and self._settings.effort) or None)

    async def _choose(self, reply: Reply) -> None:
        phrases, current = reply.phrases, self._hosts.current
        default = Model("", phrases.say("setting.default"))
        offers = await self._offers([current], default)
        heading = [phrases.say("model.unlisted", host=current.name)] if len(offers) == 1 else []
        # Another host is asked only if this one has no such model, for that takes a while.
        if not (named := _named(reply.text, offers)):
            offers += await self._offers(self._hosts.others, default)
            named = _named(reply.text, offers)
        if len(named) == 1:
            [(offer, effort)] = named
            self._change(reply, *offer, effort)
            return
        if reply.text and not named:
            heading.append(phrases.say("model.no_such", name=code_span(reply.text)))
        heading.append(phrases.say("model.which"))
        await self._pick(reply, " ".join(heading), [offer for offer, _ in named] or offers)

    async def _pick(self, reply: Reply, heading: str, offers: Sequence[_Offer]) -> None:
        phrases = reply.phrases
        if (number := await reply.pick(heading, [self._label(*each) for each in offers])) is None:
            return
        host, model = offers[number]
        levels = [phrases.say("setting.default"), *model.efforts]
        level = await reply.pick(phrases.say("model.which_effort"), levels) if model.efforts else 0
        # The model is chosen by now, even if the owner writes on and picks no effort.
        self._change(reply, host, model, levels[level] if level else "")

    async def _offers(self, hosts: Sequence[Host], default: Model) -> list[_Offer]:
        lists = await asyncio.gather(*(self._models_of(host, default) for host in hosts))
        return [
            _Offer(h, model) for h, models in zip(hosts, lists, strict=True) for model in models
        ]

    async def _models_of(self, host: Host, default: Model) -> list[Model]:
        """The default comes first. The host in use always has that, even if it does not answer."""
        try:
            async with asyncio.timeout(_LISTS_WITHIN):
                if host is not self._hosts.current:
                    await self._hosts.prepare(host)
                    if await host.login_problem():
                        return []
                return [default, *(await host.models() if host.takes_model else [])[:_MOST_LISTED]]
        except (ClawholdError, OSError) as error:
            self._log.info("/model has no list from %s: %s", host.name, str(error) or "timeout")
            return [default] if host is self._hosts.current else []

    def _label(self, host: Host, model: Model) -> str:
        is_in_use = host is self._hosts.current and model.id == self._settings.model
        return f"{host.name}: {model.name or model.id}" + (" ✓" if is_in_use else "")

    def _change(self, reply: Reply, host: Host, model: Model, effort: str) -> None:
        phrases = reply.phrases
        name = code_span(model.name or model.id) + (f" ({effort})" if effort else "")
        text = phrases.say("model.chosen", host=host.name, model=name)
        with self._store.transaction():
            if host is not self._hosts.current:
                self._hosts.change_to(host)
                self._store.sessions.resume(reply.line.chat_id, self._settings.place, Session())
                text += " " + phrases.say("model.afresh")
            self._settings.choose_model(model.id, effort)
            reply.say(text)
            self._pause.lift()


def _named(text: str, offers: Sequence[_Offer]) -> list[tuple[_Offer, str]]:
    """The models that have this name, or else have it in theirs. An effort may follow it."""
    words = text.casefold().split()
    exact, partial = [], []
    for offer in offers if words else ():
        effort = words[-1] if words[1:] and words[-1] in offer.model.efforts else ""
        name = " ".join(words[:-1] if effort else words)
        names = [(offer.model.id or "default").casefold(), offer.model.name.casefold()]
        if name in names:
            exact.append((offer, effort))
        elif any(name in each for each in names):
            partial.append((offer, effort))
    return exact or partial
