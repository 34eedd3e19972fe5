"""An error's cause goes by its fields. The shapes are those that the real hosts give."""

import pytest

from clawhold import Cause, HostError
from clawhold.hosts.acp.connection import RequestError
from clawhold.hosts.claude.output import Output as ClaudeOutput
from clawhold.hosts.codex.output import Output as CodexOutput

MENTIONS = [
    "tools.3: mcp__billing__refund is not valid",
    "line 401 of the schema",
    "429 items are too many",
    "the parameter `api key` is unknown",
    "quota is no field",
    "the tool said: prompt is too long",
    "the tool said: Credit balance is too low",
    "the tool said: Quota exceeded. Check your plan and billing details.",
    "the tool said: No conversation found with session ID 1",
]


def last(output, *lines):
    return [event for line in lines for event in output.translate(line)][-1]


def on_claude(text, status=400, kind="unknown", reason="api_error"):
    result = {"type": "result", "is_error": True, "result": text}
    result |= {"api_error_status": status, "terminal_reason": reason}
    return last(ClaudeOutput("1", "owner"), {"type": "assistant", "error": kind}, result)


def on_compacting(text):
    result = {"type": "result", "result": f"Error during compaction: API Error: 400 {text}"}
    return last(ClaudeOutput("1", "owner", compacts=True), result)


def on_codex(text, info="other"):
    turn = {"status": "failed", "error": {"message": text, "codexErrorInfo": info}}
    line = {"method": "turn/completed", "params": {"threadId": "", "turn": turn}}
    return last(CodexOutput(resumes=False, is_planning=False), line)


def on_acp(text, code=-32603, name="APIError"):
    message = f"Internal error: {text}"
    return RequestError({"code": code, "message": message, "data": {"errorName": name}})


@pytest.mark.parametrize("fail", [on_claude, on_compacting, on_codex, on_acp])
@pytest.mark.parametrize("text", MENTIONS)
def test_words_in_the_text_decide_nothing(fail, text):
    error = fail(text)
    assert (type(error) in (HostError, RequestError), error.cause) == (True, Cause.CRASH)
    assert text in str(error)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (on_claude("", None, "authentication_failed"), Cause.LOGGED_OUT),
        (on_claude("", 403, "authentication_failed"), Cause.CRASH),
        (on_claude("", 400, "billing_error"), Cause.NO_CREDIT),
        (on_claude("", 402), Cause.NO_CREDIT),
        (on_claude("", 429, "rate_limit"), Cause.USAGE_LIMIT),
        (on_claude("", 400, "invalid_request", "prompt_too_long"), Cause.CONTEXT_FULL),
        (on_codex("", {"httpConnectionFailed": {"httpStatusCode": 401}}), Cause.LOGGED_OUT),
        (on_codex("", {"httpConnectionFailed": {"httpStatusCode": None}}), Cause.CRASH),
        (on_codex("Missing environment variable: `KEY`."), Cause.LOGGED_OUT),
        (on_codex("", "usageLimitExceeded"), Cause.USAGE_LIMIT),
        (on_codex("", "rateLimitExceeded"), Cause.USAGE_LIMIT),
        (on_codex("Your workspace is out of credits.", "usageLimitExceeded"), Cause.NO_CREDIT),
        (on_codex("", "contextWindowExceeded"), Cause.CONTEXT_FULL),
        (on_acp("", code=-32000), Cause.LOGGED_OUT),
        (on_acp("", name="ContextOverflowError"), Cause.CONTEXT_FULL),
    ],
)
def test_the_fields_decide(error, cause):
    assert (error.cause, error.until) == (cause, None)
