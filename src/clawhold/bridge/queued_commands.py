"""`/new` and `/help`, which wait for their place in the queue."""

from collections.abc import Callable

from clawhold.bridge.job import Job, Phase
from clawhold.bridge.obstacles import leave_lost_project
from clawhold.bridge.services import Services
from clawhold.bridge.tasks import succeeds
from clawhold.commands.recognition import Command
from clawhold.protocol.outgoing import code_span
from clawhold.store.unsent import Ordering, ResetCommand


async def obey(services: Services, job: Job, leave_queue: Callable[[], object]) -> None:
    store, phrases, message = services.store, services.phrases, job.messages[0]
    is_forgotten = job.command is not Command.NEW or await have_host_forget(services, job.chat_id)
    if job.in_group:
        job.title = (await services.lookups.room(job.chat_id)).title or job.title
    leave_queue()
    with store.transaction():
        reset = None
        if job.command is Command.HELP:
            reply = _help(services)
        else:
            reply = phrases.new_conversation(code_span(job.title) if job.in_group else None)
            if not is_forgotten:
                reply += " " + phrases.say("new.not_forgotten", host=services.host.name)
            if job.in_group:
                store.inbox.remove(store.inbox.context(job.chat_id, message))
                reset = ResetCommand(message.id, job.chat_id)
            if job.role == "owner":
                reply = f"{reply} {leave_lost_project(services)}".rstrip()
                store.sessions.start_anew(job.chat_id, services.place(job.chat_id))
            else:
                store.sessions.drop(job.chat_id)
        store.inbox.remove([message])
        services.outbox.post(services.me.owner_chat, reply, Ordering.PASSES_STALLED, confirms=reset)
    job.enter(Phase.DONE)


async def have_host_forget(services: Services, chat_id: str) -> bool:
    """False if the host failed at it or took too long. Neither may hold up the queue."""
    patience = services.limits.winding_up
    return await succeeds(lambda: services.host.forget(chat_id), patience, services.log, "forget")


def _help(services: Services) -> str:
    phrases, settings = services.phrases, services.settings
    return phrases.help(
        settings.help_lines(phrases),
        stoppable=services.host.stoppable,
        hints=list(filter(None, [settings.steering_hint(phrases)])),
        host_commands=list(services.features.commands()),
    )
