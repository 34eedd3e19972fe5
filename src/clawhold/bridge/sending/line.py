"""The line to the owner: what clawhold itself says to them, in their language and time zone."""

from collections.abc import Callable, Iterable
from datetime import tzinfo

from clawhold.bridge.local_time import in_words, zone_of
from clawhold.bridge.options import Options
from clawhold.bridge.sending.outbox import Outbox, Posted
from clawhold.commands.phrasebook import Phrasebook
from clawhold.lenient import Json
from clawhold.store.store import Store
from clawhold.store.unsent import Ordering


def locale_of(store: Store, options: Options) -> str:
    return store.settings.value.language or options.language or store.profile.value.locale


class OwnerLine:
    """Says things outside any turn, so that no stop takes them back."""

    def __init__(self, chat_id: str, outbox: Outbox, locale: Callable[[], str], zone: str) -> None:
        self.chat_id = chat_id
        self.outbox = outbox
        self.locale = locale
        self._zone = zone

    @property
    def phrases(self) -> Phrasebook:
        return Phrasebook(self.locale())

    @property
    def zone(self) -> tzinfo:
        return zone_of(self._zone)

    def when(self, moment: float) -> str:
        return in_words(moment, self.zone, self.phrases)

    def phrase(self, key: str, **values: object) -> str:
        return self.phrases.say(key, **values)

    def say(
        self,
        content: str | Iterable[Json],
        ordering: Ordering = Ordering.IN_ORDER,
        *,
        thread: str = "",
        for_model: str | None = None,
    ) -> Posted:
        return self.outbox.post(self.chat_id, content, ordering, thread=thread, for_model=for_model)

    def tell(self, key: str, **values: object) -> Posted:
        return self.say(self.phrase(key, **values))
