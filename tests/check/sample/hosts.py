"""How the sample client runs its host, and how it kills it."""

import asyncio
import contextlib
import json
import os
import signal
import uuid
from collections.abc import Callable

import aiohttp
from switches import on

API = next((api for api in ("chat/completions", "responses", "messages") if on(api)), "")


async def ask_the_model(http: aiohttp.ClientSession, history: list[str]) -> str:
    """The answer, or nothing if the request failed."""
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(history)]
    body = {"input" if API == "responses" else "messages": messages, "stream": on("sse")}
    base = os.environ["OPENAI_BASE_URL"]
    if API == "messages":
        base = f"{os.environ['ANTHROPIC_BASE_URL']}/v1"
    async with http.post(f"{base}/{API}", json=body) as response:
        if not response.ok:
            return ""
        if not on("sse"):
            return _text_in(await response.json())
        lines = [line async for line in response.content if line.startswith(b"data: {")]
        return "".join(_text_in(json.loads(line[6:])) for line in lines)


def _text_in(answer: object) -> str:
    match answer:
        case (
            {"choices": [{"message": {"content": text}} | {"delta": {"content": text}}]}
            | {"output": [{"content": [{"text": text}]}]}
            | {"type": "response.output_text.delta", "delta": text}
            | {"content": [{"text": text}]}
            | {"delta": {"text": text}}
        ):
            return text
    return ""


def command_line(session: str, prompt: str) -> tuple[list[str], str, str]:
    """The arguments, the stdin, and the session if the client chooses it."""
    resume = ["--resume", session] if session else []
    if on("contract-invents-sessions"):
        return ["claude", "-p", "--resume", "mine", prompt], "", ""
    if on("claude-text"):
        new = str(uuid.uuid4())
        return ["claude", "-p", prompt, *(resume or ["--session-id", new])], "", session or new
    if on("claude-json"):
        return ["claude", "--model", "m", "-p", "--output-format", "json", *resume], prompt, ""
    if on("claude-stream"):
        return ["claude", "-p", "--verbose", "--output-format=stream-json", *resume], prompt, ""
    if on("codex-argument") or on("codex-stdin"):
        start = ["codex", "exec", "--json", "-c", "a=b", *(["resume", session] if session else [])]
        return (
            ([*start, "-"], prompt, "") if on("codex-stdin") else ([*start, "--", prompt], "", "")
        )
    tool, session = os.environ["CLAWHOLD_CHECK_TOOL"], session or uuid.uuid4().hex
    if on("contract-prompt-as-argument"):
        return [tool, prompt], "", ""
    return (
        [
            tool,
            *([] if any(map(on, ("transcript", "short-transcript", "amnesiac"))) else [session]),
        ],
        prompt,
        session,
    )


def read(line: str) -> tuple[str, str]:
    """The text and the session in a line of the host's output."""
    if not line.startswith("{"):
        return line, ""
    event = json.loads(line)
    text = event.get("result") or event.get("item", {}).get("text", "")
    return text, event.get("session_id") or event.get("thread_id", "")


async def kill(pid: int, current_pid: Callable[[], int]) -> None:
    def send(number: int, pid: int = pid) -> None:
        with contextlib.suppress(ProcessLookupError):
            if pid:
                (os.kill if on("T2-parent-only") else os.killpg)(pid, number)

    if on("S1-replies-first"):
        await asyncio.sleep(1)
    send(signal.SIGTERM)
    await asyncio.sleep(1 if on("T6-kills-the-next") or on("long-grace") else 0.1)
    if on("T6-kills-the-next"):
        send(signal.SIGKILL, current_pid())
    if not (on("T2-never-kills") or (on("T2-kills-only-a-living-host") and not current_pid())):
        send(signal.SIGKILL)
