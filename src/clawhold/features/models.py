"""`/model`: choosing a model and its effort from the hosts' own lists."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from clawhold.bridge.feature import Feature, HostCommand, Timing
from clawhold.bridge.job import Job
from clawhold.bridge.questions.reply import Reply
from clawhold.errors import ClawholdError
from clawhold.hosts.host import Host, Model, Turn
from clawhold.protocol.outgoing import code_span
from clawhold.store.sessions import Session

_LISTS_WITHIN = 30
_MOST_LISTED = 40


class Models(Feature):
    """Lists the models of the host in use, and of any other that is installed and logged in."""

    def commands(self) -> Sequence[HostCommand]:
        takes_model = self.services.host.takes_model
        return [HostCommand("/model", Timing.QUEUED, self._choose)] if takes_model else []

    async def before_turn(self, job: Job, turn: Turn) -> Turn:
        return replace(turn, effort=self.services.settings.effort or None)

    async def _choose(self, reply: Reply) -> None:
        services, phrases = self.services, reply.phrases
        hosts = [services.host, *services.hosts.others]
        lists = await asyncio.gather(*map(self._models_of, hosts))
        offers = [
            (host, model) for host, models in zip(hosts, lists, strict=True) for model in models
        ]
        labels = [self._label(host, model) for host, model in offers]
        heading = phrases.say("model.which")
        if len(lists[0]) == 1:
            heading = f"{phrases.say('model.unlisted', host=services.host.name)} {heading}"
        if (number := await reply.pick(heading, labels)) is None:
            return
        host, model = offers[number]
        levels = [phrases.say("setting.default"), *model.efforts]
        level = await reply.pick(phrases.say("model.which_effort"), levels) if model.efforts else 0
        if level is not None:
            self._change(reply, host, model, levels[level] if level else "")

    async def _models_of(self, host: Host) -> list[Model]:
        """The default comes first. The host in use always has that, even if it does not answer."""
        services = self.services
        default = Model("", services.phrases.say("setting.default"))
        try:
            async with asyncio.timeout(_LISTS_WITHIN):
                if host is not services.host:
                    await services.hosts.prepare(host)
                    if await host.login_problem():
                        return []
                return [default, *(await host.models())[:_MOST_LISTED]]
        except (ClawholdError, OSError) as error:
            services.log.info("/model has no list from %s: %s", host.name, str(error) or "timeout")
            return [default] if host is services.host else []

    def _label(self, host: Host, model: Model) -> str:
        is_in_use = host is self.services.host and model.id == self.services.settings.model
        return f"{host.name}: {model.name or model.id}" + (" ✓" if is_in_use else "")

    def _change(self, reply: Reply, host: Host, model: Model, effort: str) -> None:
        services, phrases = self.services, reply.phrases
        name = code_span(model.name or model.id) + (f" ({effort})" if effort else "")
        text = phrases.say("model.chosen", host=host.name, model=name)
        with services.store.transaction():
            if host is not services.host:
                services.hosts.change_to(host)
                chat = services.me.owner_chat
                services.store.sessions.resume(chat, services.place(chat), Session())
                text += " " + phrases.say("model.afresh")
            services.settings.choose_model(model.id, effort)
            reply.say(text)
            services.pause.lift()
