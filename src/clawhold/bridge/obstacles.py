"""What keeps an owner's turn from starting until they choose a way out.

The message stays in the queue meanwhile. So it outlasts a restart, and `/stop` drops it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from clawhold.bridge.folders import show_folder
from clawhold.bridge.job import Job
from clawhold.bridge.outbox import Posted
from clawhold.bridge.questions.answers import Scope, Yes, read_numbers, read_verdict
from clawhold.bridge.questions.menu import numbered
from clawhold.bridge.services import Services
from clawhold.protocol.outgoing import code_span
from clawhold.store.unsent import Ordering


def folder_name(services: Services, folder: Path) -> str:
    return code_span(services.settings.folders.get(folder) or folder.name or str(folder), 30)


def leave_lost_project(services: Services) -> str:
    """Go back to the workdir if the project's folder is gone. Returns what to tell the owner."""
    lost, workdir = services.settings.workdir, services.options.workdir
    if lost.is_dir() or not workdir.is_dir():
        return ""
    services.settings.enter(workdir)
    names = {"lost": show_folder(lost), "folder": folder_name(services, workdir)}
    return services.phrases.say("obstacle.left_project", **names)


class Obstacles:
    """Asks about each obstacle before one job's turn."""

    def __init__(self, services: Services, job: Job, command_waits: Callable[[], bool]) -> None:
        """`command_waits` tells whether a command that changes the session is queued behind."""
        self._services = services
        self._job = job
        self._command_waits = command_waits

    async def clear(self) -> bool:
        """False if the job gives way to the command behind it, and must not run."""
        while not self._services.settings.workdir.is_dir():
            if self._command_waits():
                return False
            await self._ask_for_another_folder()
        if self._job.found_session_open:
            await self._offer_a_copy()
            self._job.found_session_open = False
        return True

    async def _ask_for_another_folder(self) -> None:
        """Never without asking: what was meant for one folder can do harm in another."""
        services, phrases = self._services, self._services.phrases
        lost = services.settings.workdir
        others = [folder for folder in services.settings.folders if folder.is_dir()]
        ways = [phrases.say("obstacle.go_on_in", folder=folder_name(services, f)) for f in others]
        heading = phrases.say("obstacle.folder_gone", folder=show_folder(lost))
        picked = await self._pick(heading, [*ways, phrases.say("obstacle.create")])
        if picked == len(others):
            try:
                lost.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                self._say(phrases.say("obstacle.not_created", why=code_span(str(error))))
        elif picked is not None:
            services.settings.enter(others[picked])

    async def _offer_a_copy(self) -> None:
        """After any other answer the host is tried again, and finds the session open or not."""
        phrases = self._services.phrases
        heading = phrases.say("obstacle.session_open", host=self._services.host.name)
        ways = [phrases.say("obstacle.copy"), phrases.say("obstacle.closed")]
        self._job.copies_session = await self._pick(heading, ways, takes_yes=True) == 0

    async def _pick(self, heading: str, ways: Sequence[str], takes_yes: bool = False) -> int | None:
        """None if the owner wrote something else. A yes can stand for the first way."""
        phrases = self._services.phrases

        def read(text: str) -> int | None:
            match read_numbers(text), read_verdict(text, phrases):
                case [number], _ if 1 <= number <= len(ways):
                    return number - 1
                case _, Yes(Scope.ONCE) if takes_yes:
                    return 0
            return None

        await self._services.menu.until_closed()  # The owner may be in the middle of `/tasks`.
        posted = self._say(numbered(heading, ways, phrases.say("obstacle.pick")))
        return await self._services.menu.answer_to(posted, read, patience=None)

    def _say(self, text: str) -> Posted:
        return self._services.outbox.post(self._job.chat_id, text, Ordering.PASSES_STALLED)
