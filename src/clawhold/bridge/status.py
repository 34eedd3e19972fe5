"""What the agent says about itself: its greeting, and the reply to `/status`."""

from clawhold.bridge.conversation import Conversation
from clawhold.bridge.folders import show_folder
from clawhold.bridge.services import Services


def greeting(services: Services, *, is_logged_out: bool) -> str:
    first = services.phrases.say(
        "greeting.logged_out" if is_logged_out else "greeting.first", host=services.host.name
    )
    return f"{first} ({_whereabouts(services)})"


def status(services: Services, conversation: Conversation) -> str:
    phrases, pause = services.phrases, services.pause
    lines = [_whereabouts(services), *services.features.status_lines()]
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


def _whereabouts(services: Services) -> str:
    shown = show_folder(services.settings.workdir)
    return services.phrases.say("status.where", host=services.host.name, folder=shown)
