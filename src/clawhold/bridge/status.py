"""The reply to `/status`."""

from clawhold.bridge.conversation import Conversation
from clawhold.bridge.services import Services


def status(services: Services, conversation: Conversation) -> str:
    phrases, pause = services.phrases, services.pause
    lines = services.features.status_lines()
    if pause.is_on and pause.until:
        lines.insert(0, phrases.say("limit.status_until", when=services.when(pause.until)))
    elif pause.is_on:
        lines.insert(0, phrases.say("limit.status"))
    return phrases.status(
        running_for=conversation.running_for,
        waiting=conversation.waiting,
        resumes=conversation.will_resume,
        tier=services.tier,
        asking=conversation.is_asking,
        settings=lines
        + services.settings.status_lines(phrases, allows_all=conversation.allows_all),
    )
