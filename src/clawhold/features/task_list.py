"""`/tasks`: all that goes on or is planned outside a turn, and ending one of them."""

from collections.abc import Sequence

from clawhold.bridge.feature import Feature, HostCommand, Timing
from clawhold.bridge.questions.reply import Reply

_MOST_SHOWN = 30


class TaskList(Feature):
    """Lists what the other features report as `ongoing`."""

    def commands(self) -> Sequence[HostCommand]:
        return [HostCommand("/tasks", Timing.AT_ONCE, self._list)]

    async def _list(self, reply: Reply) -> None:
        ongoing = [each for feature in self.services.features for each in await feature.ongoing()]
        if not ongoing:
            reply.say(reply.phrases.say("tasks.none"))
            return
        heading = reply.phrases.say("tasks.heading")
        if ongoing[_MOST_SHOWN:]:
            heading += " " + reply.phrases.say("tasks.more", count=_MOST_SHOWN)
        picked = await reply.pick(heading, [each.line for each in ongoing[:_MOST_SHOWN]])
        if picked is not None:
            reply.say(await ongoing[picked].end())
