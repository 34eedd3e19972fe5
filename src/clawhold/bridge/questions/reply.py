"""A host command's side of the chat: saying things, and asking for a number or a yes."""

from collections.abc import Callable, Iterable, Sequence

from clawhold.bridge.feature import HostCommand
from clawhold.bridge.job import Job
from clawhold.bridge.outbox import Posted
from clawhold.bridge.questions.answers import No, Scope, Yes, read_numbers, read_verdict
from clawhold.bridge.questions.menu import Read, numbered
from clawhold.bridge.services import Services
from clawhold.errors import ClawholdError, StoreError
from clawhold.lenient import Json
from clawhold.protocol.outgoing import error_block
from clawhold.store.unsent import Ordering

_LONGEST_WAIT = 600
"""A list holds up the queue, and a due schedule with it."""


class Reply:
    """One run of a host command."""

    def __init__(
        self,
        services: Services,
        job: Job | None = None,
        is_overtaken: Callable[[], bool] = lambda: False,
    ) -> None:
        """A queued command has a `job`. It `is_overtaken` if the owner has written since."""
        self.phrases = services.phrases
        self._services = services
        self._job = job
        self._is_overtaken = is_overtaken

    async def run(self, command: HostCommand | None) -> None:
        if not (command and command.run):  # It waited through a change of host or config.
            self.say(self.phrases.say("command.gone"))
            return
        try:
            await command.run(self)
        except StoreError:
            raise
        except (ClawholdError, OSError) as error:
            failed = self.phrases.say("command.failed", command=command.word)
            self.say(f"{failed}\n{error_block(error)}")

    def say(self, content: str | Iterable[Json]) -> Posted:
        """Send text, or fragments. From its first reply on, a restart does not run it again."""
        services = self._services
        with services.store.transaction():
            services.store.inbox.remove(self._job.items if self._job else [])
            return services.outbox.post(services.me.owner_chat, content, Ordering.PASSES_STALLED)

    async def pick(self, heading: str, options: Sequence[str]) -> int | None:
        """Show a numbered list. Returns the index that the owner picked, if they did."""

        def read(text: str) -> int | None:
            numbers = read_numbers(text)
            return numbers[0] if len(numbers) == 1 else None

        text = numbered(heading, options, self.phrases.say("command.pick"))
        while (number := await self._ask(text, read)) is not None:
            if 1 <= number <= len(options):
                return number - 1
            text = self.phrases.say("command.out_of_range", count=len(options))
        return None

    async def confirm(self, text: str) -> bool | None:
        """Ask for a yes or a no. None means that the owner went on to something else."""

        def read(answer: str) -> int | None:
            match read_verdict(answer, self.phrases):
                case Yes(Scope.ONCE):
                    return True
                case No("") | No(is_command=True):
                    return False
            return None

        answer = await self._ask(f"{text}\n\n{self.phrases.say('command.confirm')}", read)
        return None if answer is None else bool(answer)

    async def _ask(self, text: str, read: Read) -> int | None:
        services, posted = self._services, self.say(text)
        if self._is_overtaken():
            self.say(self.phrases.say("command.overtaken"))
            return None
        patience = min(services.options.question_timeout, _LONGEST_WAIT)
        return await services.menu.answer_to(posted, read, patience)
