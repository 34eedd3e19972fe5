"""What keeps an owner's turn from starting until they choose a way out.

The message stays in the queue meanwhile. So it outlasts a restart, and `/stop` drops it.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from clawhold.bridge.asking.answers import Scope, Yes, read_numbers, read_verdict
from clawhold.bridge.asking.questions import Kind, Question, Questions, numbered
from clawhold.bridge.folders import show_folder
from clawhold.bridge.places.at_desk import AtDesk
from clawhold.bridge.places.settings import ChatSettings
from clawhold.bridge.queue.job import Job
from clawhold.protocol.outgoing import code_span
from clawhold.store.sessions import Sessions
from clawhold.store.unsent import Ordering


class Obstacles:
    """Asks about each obstacle before a turn."""

    def __init__(self, questions: Questions, settings: ChatSettings, sessions: Sessions) -> None:
        self._questions = questions
        self._line = questions.line
        self._settings = settings
        self._sessions = sessions

    async def ask_for_folder(self, job: Job) -> Path | None:
        """Never without asking: what was meant for one folder can do harm in another."""
        phrase, settings, lost = self._line.phrase, self._settings, Path(job.place.workdir)
        others = settings.folders_to_offer
        ways = [phrase("obstacle.go_on_in", folder=settings.folder_name(each)) for each in others]
        ways += [phrase("obstacle.create")] if lost in settings.folders else []
        key = "obstacle.folder_left" if lost.is_dir() else "obstacle.folder_gone"
        picked = await self._pick(job, phrase(key, folder=show_folder(lost)), ways)
        if picked == len(others):
            try:
                lost.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                self._line.tell("obstacle.not_created", why=code_span(str(error)))
        elif picked is not None:
            return others[picked]
        return None

    async def offer_a_copy(self, job: Job) -> bool:
        """After any other answer the host is tried again, and finds the session open or not."""
        line, host = self._line, self._settings.hosts.named(job.place.host)
        at_desk = AtDesk(host, self._sessions.at(job.session_key, job.place).id, line.phrases)
        heading, (copy, *close) = await at_desk.offer()
        ways = [copy, line.phrase("obstacle.closed"), *close]
        picked = await self._pick(job, heading, ways, takes_yes=True)
        if picked is not None and ways[picked] in close:
            line.say(await at_desk.close(), Ordering.PASSES_STALLED)
        return picked == 0

    async def _pick(
        self, job: Job, heading: str, ways: Sequence[str], takes_yes: bool = False
    ) -> int | None:
        """None if the owner wrote something else. A yes can stand for the first way."""
        line, questions = self._line, self._questions

        def read(text: str) -> int | None:
            match read_numbers(text), read_verdict(text, line.phrases):
                case [number], _ if 1 <= number <= len(ways):
                    return number - 1
                case _, Yes(Scope.ONCE) if takes_yes:
                    return 0
            return None

        while questions.open:  # The owner may be in the middle of `/tasks`.
            await asyncio.wait([questions.open[0].answer])
        hint = line.phrase("obstacle.pick")
        text = job.labelled(numbered(heading, ways, hint))
        posted = line.say(text, Ordering.PASSES_STALLED, thread=job.place.thread)
        with questions.asking(question := Question(Kind.WAY_OUT, posted, hint, read, job=job)):
            return await question.answer
