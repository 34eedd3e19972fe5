"""A broken client cannot hang the check, pass it, or outlive it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import psutil
import pytest

from clawhold.check.rules import RULES
from clawhold.check.runner import run_check
from clawhold.check.stage import Options

Argv = Callable[..., list[str]]

CHECK = [str(Path(sys.executable).with_name("clawhold")), "check"]

CONNECTS = """
import asyncio, os, aiohttp

async def main():
    async with aiohttp.ClientSession(headers={"X-Device-Id": "d"}) as http:
        body = {"code": os.environ["CLAWCHAT_CONNECT_CODE"], "platform": "x", "type": "clawbot"}
        answer = await http.post(os.environ["CLAWCHAT_BASE_URL"] + "/v1/agents/connect", json=body)
        token = (await answer.json())["data"]["access_token"]
        socket = await http.ws_connect(os.environ["CLAWCHAT_WEBSOCKET_URL"])
        nonce = (await socket.receive_json())["payload"]["nonce"]
        await socket.send_json({"event": "connect", "payload": {"token": token, "nonce": nonce}})
        await socket.receive_json()
        %s

asyncio.run(main())
"""

# It ignores SIGTERM, and so does the child that it sends into a session of its own.
STUBBORN = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if child := os.fork():
    with open(sys.argv[1], "w") as file:
        print(os.getpid(), child, os.environ["CLAWHOLD_CHECK_STATE"], file=file, sep="\\n")
else:
    os.setsid()
time.sleep(600)
"""


def check(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([*CHECK, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("then", "why"),
    [
        ("return", "exited"),
        ("while True: await socket.send_json({'event': 'ping'})", "flooded"),
        ("while True: await socket.send_json({'event': 'x' * 2**22})", "flooded"),
    ],
)
async def test_a_client_that_only_connects_fails(then: str, why: str) -> None:
    report = await run_check([sys.executable, "-c", CONNECTS % then], Options(patience=4))
    assert report.has_connected
    assert why in report.cut_short
    assert (report.having("pass"), report.having("fail")) == ([], ["S1"])
    assert report.reached == "L0"
    assert report.cut_short in report.traps


@pytest.mark.parametrize("then", ["pass", "await socket.close()"])
def test_a_client_that_never_runs_the_probe_is_told_so(then: str) -> None:
    program = CONNECTS % f"{then}; await asyncio.Event().wait()"
    done = check("--patience", "2", "--", sys.executable, "-c", program)
    assert (done.returncode, done.stdout.strip()) == (2, "")
    assert done.stderr.startswith("The client broke the probe's contract: it did not run the probe")


async def test_a_breach_of_the_contract_is_named_and_fails_no_rule(sample_client: Argv) -> None:
    breaches = {
        "contract-leaves-stdin-open": "did not close its stdin",
        "contract-prompt-as-argument": "the prompt as an argument",
        "contract-drops-stdout": "did not reply with what the probe printed",
        "contract-invents-sessions": "'mine', which the stand-in never opened",
    }
    checks = (
        run_check(sample_client(each), Options(3, "claude" if "sessions" in each else None))
        for each in breaches
    )
    for why, report in zip(breaches.values(), await asyncio.gather(*checks), strict=True):
        assert why in report.cut_short
        assert report.is_unjudged
        assert (report.having("fail"), report.reached) == ([], "L0")


async def test_a_client_that_does_not_survive_a_restart_fails(sample_client: Argv) -> None:
    once = 'test -e "$CLAWHOLD_CHECK_STATE/state.json" && echo Paired twice && exit 3; exec "$@"'
    report = await run_check(
        ["sh", "-c", once, "sh", *sample_client()],
        Options(patience=4, only=["replay_commands"]),
    )
    assert report.having("fail") == ["R7"]
    assert "exited when it was restarted" in report.detail("R7")
    assert report.last_output == "Paired twice\n(exit code 3)"


def test_a_client_that_exits_at_once_is_quoted_and_stays_out_of_the_json() -> None:
    done = check("--json", "--", "sh", "-c", r"echo out; printf '\033]0;title\007err' >&2; exit 3")
    assert done.returncode == 2
    result = json.loads(done.stdout)
    assert [(rule["id"], rule["result"]) for rule in result["rules"]] == [
        (rule, "skip") for rule in RULES
    ]
    assert result["capability"] == {"reached": "L0"}
    assert result["traps"] == ["The client exited before it connected."]
    assert "  out\n  \\x1b]0;title\\x07err\n  (exit code 3)\n" in done.stderr


def test_a_client_that_only_prints_is_given_up_on() -> None:
    done = check("--patience", "1", "--", "yes")
    assert done.returncode == 2
    assert done.stderr.startswith("The client did not connect within 2 s.")
    assert len(done.stderr.splitlines()) < 40


def test_a_missing_client_is_named() -> None:
    done = check("--", "./no-such-client --flag")
    assert done.returncode == 2
    assert "'./no-such-client --flag' was not found" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_client_gets_its_variables_and_inherits_the_rest() -> None:
    script = 'echo "$MINE" "$CLAWCHAT_BASE_URL" "[$(ls -A "$CLAWHOLD_CHECK_STATE")]"'
    env = {**os.environ, "MINE": "kept", "CLAWCHAT_BASE_URL": "replaced"}
    done = subprocess.run([*CHECK, "sh", "-c", script], capture_output=True, text=True, env=env)
    mine, url, listing = done.stderr.splitlines()[1].split()
    assert (mine, listing) == ("kept", "[]")
    assert url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("interruption", "code"), [(None, 2), (signal.SIGINT, 130), (signal.SIGTERM, 130)]
)
def test_nothing_is_left(tmp_path: Path, interruption: signal.Signals | None, code: int) -> None:
    os.mkfifo(fifo := tmp_path / "started")
    client = [sys.executable, "-c", STUBBORN, str(fifo)]
    patience = "60" if interruption else "2"
    with subprocess.Popen([*CHECK, "--patience", patience, *client], stderr=subprocess.PIPE) as run:
        *pids, state = fifo.read_text().splitlines()
        processes = [psutil.Process(int(pid)) for pid in pids]
        if interruption:
            run.send_signal(interruption)
        assert b"Traceback" not in run.communicate()[1]
    assert run.returncode == code
    assert [process for process in processes if process.is_running()] == []
    assert not Path(state).parent.exists()
