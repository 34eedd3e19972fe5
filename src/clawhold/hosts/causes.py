"""Why a host's turn failed, going by the fields of its error. Nothing here does I/O.

An error's text is never searched for words, because it may quote anything: a tool that is called
`billing`, or a file's line 401. Where a host gives no field, its own fixed sentence is matched from
the start of the text.
"""

from collections.abc import Mapping

from clawhold.hosts.host import Cause
from clawhold.lenient import Json, as_count, as_object, as_text

_STATUSES = {401: Cause.LOGGED_OUT, 402: Cause.NO_CREDIT, 429: Cause.USAGE_LIMIT}

_CLAUDE_KINDS = {
    "authentication_failed": Cause.LOGGED_OUT,
    "billing_error": Cause.NO_CREDIT,
    "rate_limit": Cause.USAGE_LIMIT,
}
_CLAUDE_COMPACTION_SENTENCES = {
    "Not logged in · Please run /login": Cause.LOGGED_OUT,
    "Failed to authenticate. API Error: 401 ": Cause.LOGGED_OUT,
    "Credit balance is too low": Cause.NO_CREDIT,
    "API Error: 402 ": Cause.NO_CREDIT,
    "API Error: Request rejected (429)": Cause.USAGE_LIMIT,
}

_CODEX_KINDS = {
    "unauthorized": Cause.LOGGED_OUT,
    "usageLimitExceeded": Cause.USAGE_LIMIT,
    "rateLimitExceeded": Cause.USAGE_LIMIT,
    "contextWindowExceeded": Cause.CONTEXT_FULL,
}
_CODEX_SENTENCES = {
    "Missing environment variable: `": Cause.LOGGED_OUT,
    "Quota exceeded. Check your plan and billing details.": Cause.NO_CREDIT,
    "Your workspace is out of credits.": Cause.NO_CREDIT,
}

_ACP_AUTH_REQUIRED = -32000
_OPENCODE_NAMES = {"ContextOverflowError": Cause.CONTEXT_FULL}
_OPENCODE_SENTENCES = {
    "Internal error: Your credit balance is too low to access the Anthropic API.": Cause.NO_CREDIT,
}


def of_claude_request(status: object, kind: object) -> Cause:
    """From a failed request's HTTP status, and the `error` that Claude Code files it under."""
    if status == 403:  # Claude Code files it under authentication, but the login was accepted.
        return Cause.CRASH
    return _CLAUDE_KINDS.get(as_text(kind)) or _of_status(status)


def of_claude_result(result: Json, kind: str) -> Cause:
    """`kind` is the `error` of the assistant line that came before this result."""
    if result.get("terminal_reason") == "prompt_too_long":
        return Cause.CONTEXT_FULL
    return of_claude_request(result.get("api_error_status"), kind)


def of_claude_compaction(reason: str, *, is_limit_reached: bool) -> Cause:
    """A failed `/compact` has neither a status nor a kind."""
    sentence = reason.removeprefix("Error during compaction: ")
    cause = _of_sentence(sentence, _CLAUDE_COMPACTION_SENTENCES)
    return cause or (Cause.USAGE_LIMIT if is_limit_reached else Cause.CRASH)


def of_codex_error(error: Json) -> Cause:
    """`codexErrorInfo` is a name, or an object that has the HTTP status under a name."""
    info = error.get("codexErrorInfo")
    for details in as_object(info).values():
        return _of_status(as_object(details).get("httpStatusCode"))
    # The sentence comes first, because spent credit has the same name as a usage limit.
    cause = _of_sentence(as_text(error.get("message")), _CODEX_SENTENCES)
    return cause or _CODEX_KINDS.get(as_text(info), Cause.CRASH)


def of_acp_error(error: Json) -> Cause:
    """ACP has a code only for a missing login. OpenCode adds a name, but never the HTTP status."""
    if error.get("code") == _ACP_AUTH_REQUIRED:
        return Cause.LOGGED_OUT
    name = as_text(as_object(error.get("data")).get("errorName"))
    cause = _of_sentence(as_text(error.get("message")), _OPENCODE_SENTENCES)
    return cause or _OPENCODE_NAMES.get(name, Cause.CRASH)


def _of_status(status: object) -> Cause:
    return _STATUSES.get(as_count(status), Cause.CRASH)


def _of_sentence(text: str, sentences: Mapping[str, Cause]) -> Cause | None:
    return next((cause for start, cause in sentences.items() if text.startswith(start)), None)
