"""Claude Code's figures on its context, cost and usage limits. Nothing here does I/O."""

from collections.abc import Iterator

from clawhold.hosts.host import Compacted, Usage
from clawhold.hosts.usage_limits import fullest, read_time, read_windows
from clawhold.lenient import Json, as_count, as_object

CONTEXT_REQUEST = {
    "type": "control_request",
    "request_id": "context",
    "request": {"subtype": "get_context_usage", "detail": "summary"},
}
"""A result's `contextWindow` is the model's, and Claude Code may use far less of it."""
_IN_CONTEXT = (
    *("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"),
)


class Meter:
    """Reads the figures out of one turn's lines."""

    def __init__(self) -> None:
        self.limit_ends_at: float | None = None
        self.compacted: Compacted | None = None

    def read(self, message: Json) -> Iterator[Usage]:
        match message:
            case {"parent_tool_use_id": str()}:
                pass  # A sub-agent has a context of its own.
            case {"type": "assistant", "message": {"usage": dict(usage)}}:
                if tokens := sum(as_count(usage.get(kind)) for kind in _IN_CONTEXT):
                    yield Usage(tokens=tokens)
            case {"response": {"request_id": "context", "response": {"maxTokens": int(most)}}}:
                yield Usage(most_tokens=most)
            case {"subtype": "compact_boundary", "compact_metadata": dict(sizes)}:
                before, after = (as_count(sizes.get(key)) for key in ("pre_tokens", "post_tokens"))
                self.compacted = Compacted(before, after)
                yield Usage(tokens=after)
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                is_reached = info.get("status") == "rejected"
                self.limit_ends_at = read_time(info.get("resetsAt")) if is_reached else None
                windows = [info, *map(as_object, as_object(info.get("unifiedWindows")).values())]
                figures = ((each.get("utilization"), each.get("resetsAt")) for each in windows)
                yield from fullest(read_windows(figures, whole=1))
            case {"type": "result", "total_cost_usd": float(cost)} if cost:
                yield Usage(cost=cost)
