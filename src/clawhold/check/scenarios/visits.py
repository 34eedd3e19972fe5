"""Finding out whether the client answers a friend or a group, which it is free not to."""

import time

from clawhold.check.stage import Stage
from clawhold.hub.world import Chat

NO_GROUPS = "The client gave no answer in a group."


async def friend(stage: Stage) -> Chat | None:
    if "friend" not in stage.guests:
        await _knock(stage, "friend", stage.hub.add_friend("Bea"), stage.patience / 2)
    return stage.guests["friend"]


async def group(stage: Stage) -> Chat | None:
    if "group" not in stage.guests:
        # The platform's default is to batch a group's messages for ten seconds.
        await _knock(stage, "group", add_group(stage, "Reading Circle"), 1.2 * stage.patience)
    return stage.guests["group"]


def add_group(stage: Stage, title: str) -> Chat:
    """Its members are the owner, the agent, another person and another agent."""
    hub = stage.hub
    chat = hub.add_group(title, hub.add_user("Ann"), hub.add_user("Bot", is_agent=True))
    hub.configure(chat, batch_delay=1)
    return chat


async def _knock(stage: Stage, kind: str, chat: Chat, seconds: float) -> None:
    question, start = stage.pose(chat), time.monotonic()
    stage.guests[kind] = None
    if await stage.within(seconds, lambda: question.turn and stage.was_sent(question.turn.answer)):
        stage.guests[kind] = chat
        stage.pace = max(stage.pace, time.monotonic() - start)
