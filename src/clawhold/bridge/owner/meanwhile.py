"""What the owner was sent in the agent's name by anything but the main thread's own turns."""

from collections.abc import Sequence

from clawhold.lenient import Json, as_text
from clawhold.protocol.clipping import clipped
from clawhold.protocol.quoting import quoted
from clawhold.store.store import Store

_START = "Meanwhile your owner was sent this in your name: "
_LONGEST = 1500
_MOST = 10
"""A schedule may speak every minute, and must not crowd out the conversation."""


def tell_main_thread(store: Store, content: str | Sequence[Json]) -> None:
    """The owner may reply to it, with no quote."""
    if not isinstance(content, str):
        content = "\n".join(map(_in_words, content))
    earlier = [line for line in store.for_next_turn() if line.startswith(_START)]
    store.mark_told(earlier[: -_MOST + 1])
    store.tell_next_turn(_START + quoted({"text": clipped(content, _LONGEST)}))


def _in_words(fragment: Json) -> str:
    return as_text(fragment.get("text")) or f"(a file: {as_text(fragment.get('name'))})"
