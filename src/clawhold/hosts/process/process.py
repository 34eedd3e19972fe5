"""A program running under a keeper. Leaving its `async with` ends all that it started."""

import asyncio
import contextlib
import io
import json
import logging
import os
import re
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Self

import msgspec

from clawhold.allowance import Allowance
from clawhold.hosts.host import Cause, HostError, Role, SurvivorsError
from clawhold.hosts.process import keeper
from clawhold.hosts.process.pipes import Pipes
from clawhold.hosts.process.pool import POOLS
from clawhold.lenient import Json, read_object
from clawhold.piecewise import Pauses, pause_if_large, read_line

log = logging.getLogger(__name__)

LONGEST_LINE = 32 * 2**20
PLACEHOLDER = "/bin/cat"
"""Run as the command of a helper that only has to stay. It ends when its input closes."""
_RESTOCK_AFTER = 0.25
_CHUNK = 2**16
_TERMINAL_CODES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")
_UNFINISHED_CODE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*)?\Z")
_LONGEST_CODE = 256

RUN: ContextVar[str] = ContextVar("run")
"""How the markers of one run of a bridge begin, so that the next run can find what is left."""
LEFTOVERS: ContextVar[Callable[[Collection[int], str], None]] = ContextVar("leftovers")
"""Told what a finished turn leaves running: process ids, and a marker that finds more, if any."""


def environment() -> dict[str, str]:
    """What a host inherits: everything but ClawChat's own variables, which may hold secrets."""
    return {name: value for name, value in os.environ.items() if not name.startswith("CLAWCHAT_")}


class KeeperError(HostError):
    """The keeper itself failed, so the program is not to blame."""


class Process:
    """One run of a program: its streams, its exit, and the way to end it."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        role: Role = "owner",
        litter: Sequence[Path] = (),
        on_stderr: Callable[[bytes], object] = lambda _: None,
    ) -> None:
        """`argv[0]` is a path. `litter` are empty files and folders that it may leave behind."""
        self.grace = keeper.GRACE
        """Seconds between SIGTERM and SIGKILL."""
        self._marker = RUN.get("") + secrets.token_hex(8)
        self._order = {
            "argv": list(argv),
            "cwd": str(cwd),
            "env": {**env, "PWD": str(cwd), keeper.MARKER: self._marker},
            "litter": [str(path) for path in litter],
        }
        self._pool = POOLS[role]
        self._on_stderr = on_stderr
        self._loop = asyncio.get_running_loop()
        self._keeper_reports: Json = {}
        """All that the keeper has said."""
        self._unread = b""
        self._keeper_error = ""
        self._exited = asyncio.Event()
        self._ended: asyncio.Future[int] = self._loop.create_future()
        self._is_ending = False
        self._suspended: asyncio.Future[Callable[[], None]] | None = None
        """Gives the function that lets the suspended processes go on."""
        self._has_keeper = True
        """False once the keeper is lost, or is free for another program."""

    async def __aenter__(self) -> Self:
        self._keeper = self._pool.take()
        self._pipes = Pipes(self._on_stderr)
        self.stdin, self.stdout = self._pipes.stdin, self._pipes.stdout
        self._loop.add_reader(self._keeper.socket, self._hear_keeper)
        with self._pipes.lend() as ends:
            self._tell_keeper(self._order, ends)
        # A short turn hands its keeper back before another could have started.
        self._timer = self._loop.call_later(_RESTOCK_AFTER, self._pool.stock)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._end("stop")

    async def release(self, patience: float = 1) -> None:
        """After a finished turn: see the program out, and leave what it started on purpose."""
        self.stdin.close()
        await asyncio.sleep(0)  # The reply is on its way to the socket, and goes first.
        self._report_leftovers(self._keeper.children() if self._has_keeper else set())
        allowance = Allowance(patience)
        while self.is_running and (wait := allowance.next_wait()):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._exited.wait()
        await self._end("release")
        if not self._keeper_reports.get("reusable"):
            self._report_leftovers(set(), self._marker)

    def spare_leftovers(self) -> None:
        """After a finished turn of a program that stays: no later stop ends what the turn left."""
        if self._has_keeper:
            self._tell_keeper({"spare": list(children := self._keeper.children())})
            self._report_leftovers(children)

    def begin_turn(self) -> None:
        """Before each further turn of a program that stays."""
        if self._has_keeper:
            self._tell_keeper({"begin": True})

    def suspend(self) -> None:
        """Stop the program and all that it started, until `resume` or its end."""
        if self._has_keeper and not (self._suspended or self._is_ending):
            from clawhold.hosts.process.strays import suspend_strays

            pid, parent = self._keeper_reports.get("pid", 0), self._keeper.living_pid()
            if pid and self.is_running:  # At once: finding the others takes a moment.
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGSTOP)
            self._suspended = self._loop.run_in_executor(
                None, suspend_strays, pid, self._marker, parent
            )

    async def until_suspended(self) -> None:
        if self._suspended:
            await asyncio.shield(self._suspended)

    def resume(self) -> None:
        if suspended := self._suspended:
            self._suspended = None
            suspended.add_done_callback(lambda _: suspended.result()())

    def write(self, *texts: str) -> None:
        """In pieces, which is several times as quick for a long text with an emoji in it."""
        for text in texts:
            for start in range(0, len(text), _CHUNK):
                self.stdin.write(text[start : start + _CHUNK].encode())

    def send(self, message: Json) -> None:
        """Write a JSON line. This never waits, so a program that does not read stalls nothing.

        Bytes in `message` are written in base64.
        """
        try:
            line = msgspec.json.encode(message)
        except UnicodeEncodeError:  # A path that is not UTF-8 can only be written as escapes.
            line = json.dumps(msgspec.to_builtins(message)).encode()
        self.stdin.write(line)
        self.stdin.write(b"\n")

    async def messages(self) -> AsyncIterator[Json]:
        """Yield the JSON lines on stdout. Any other line comes as an empty object."""
        async for line in self._lines():
            message, is_cut = await read_line(line)
            if is_cut and ("request" in message or {"id", "method"} <= message.keys()):
                # What is allowed must be what was asked for, and not a part of it.
                raise HostError("It made a request that is too large to read.")
            yield message

    async def output(self, keep: int = LONGEST_LINE) -> str:
        """Read stdout to its end and return its first `keep` bytes as text."""
        kept, held, total, pauses = bytearray(), b"", 0, Pauses()
        while chunk := await self.stdout.read(_CHUNK):
            if (total := total + len(chunk)) > LONGEST_LINE:
                raise HostError("It wrote more than 32 MiB.")
            if len(kept) < keep:
                chunk = held + chunk
                unfinished = _UNFINISHED_CODE.search(chunk, max(0, len(chunk) - _LONGEST_CODE))
                held = unfinished[0] if unfinished else b""
                kept += _TERMINAL_CODES.sub(b"", chunk.removesuffix(held))
            await pauses.take_if_due()
        kept += held
        del kept[keep:]
        text = kept.decode(errors="replace").removeprefix("\ufeff")
        await pause_if_large(len(text))
        return text

    async def _lines(self) -> AsyncIterator[bytearray]:
        line, pauses = bytearray(), Pauses()
        while chunk := await self.stdout.read(_CHUNK):
            for piece in io.BytesIO(chunk):
                line += piece
                if len(line) > LONGEST_LINE + 1:
                    raise HostError("It wrote a line of more than 32 MiB.")
                if piece.endswith(b"\n"):
                    yield line
                    line = bytearray()
                await pauses.take_if_due()
        if line:
            yield line

    @property
    def is_running(self) -> bool:
        return not self._exited.is_set()

    @property
    def exit_code(self) -> int | None:
        """None until it has exited, and if it never started or its keeper was lost."""
        return self._keeper_reports.get("exit")

    async def succeeded(self) -> bool:
        await self._exited.wait()
        return self.exit_code == 0

    async def failure(self) -> HostError:
        """Wait for the program's exit, and describe it as the failure of a turn."""
        await self._exited.wait()
        if "error" in self._keeper_reports:
            cause = Cause.MISSING if self._keeper_reports["missing"] else Cause.CRASH
            return HostError(self._keeper_reports["error"], cause)
        if self._keeper_error and "exit" not in self._keeper_reports:
            return KeeperError(f"clawhold's keeper process failed: {self._keeper_error}")
        match self.exit_code:
            case None:
                ending = "its keeper process was killed"
            case code if code < 0:
                ending = f"killed by signal {-code}"
            case code:
                ending = f"exit code {code}"
        stderr = _TERMINAL_CODES.sub(b"", self._pipes.stderr_tail).decode(errors="replace")
        return HostError(f"{stderr.strip()}\n({ending})".strip())

    def _report_leftovers(self, children: set[int], marker: str = "") -> None:
        # Until the keeper has named the program, it cannot be told from the others.
        orphans = (
            children - {self._keeper_reports["pid"]} if "pid" in self._keeper_reports else set()
        )
        if (orphans or marker) and (report := LEFTOVERS.get(None)):
            report(orphans, marker)

    async def _end(self, how: str) -> None:
        """Have the keeper end things, and wait for that even if cancelled meanwhile."""
        if not self._is_ending:
            self._is_ending = True
            self._timer.cancel()
            if not self._ended.done():
                grace = 0 if self._suspended else self.grace
                self._tell_keeper({"end": how, "grace": grace})
                self._watch_keeper(Allowance(keeper.GRACE + keeper.PATIENCE + 1))
        cancelled = None
        while not self._ended.done():
            try:
                await asyncio.shield(self._ended)
            except asyncio.CancelledError as error:
                cancelled = error
        self._timer.cancel()
        self.resume()  # What an earlier turn left running on purpose is still there.
        self._pipes.close()
        if survivors := self._ended.result():
            raise SurvivorsError(survivors)
        if cancelled:
            raise cancelled

    def _watch_keeper(self, allowance: Allowance) -> None:
        """Wake a keeper that is suspended, and give up on one that still does not answer."""
        if not self._has_keeper:
            return
        if wait := allowance.next_wait():
            self._keeper.wake()
            self._timer = self._loop.call_later(wait, self._watch_keeper, allowance)
        else:
            self._lose_keeper()

    def _tell_keeper(self, order: Mapping[str, Any], ends: Sequence[int] = ()) -> None:
        line = json.dumps(order).encode() + b"\n"
        with contextlib.suppress(OSError):  # A dead keeper is noticed by the reader.
            sent = socket.send_fds(self._keeper.socket, [line], ends) if ends else 0
            if sent < len(line):
                self._keeper.socket.sendall(line[sent:])

    def _hear_keeper(self) -> None:
        try:
            data = self._keeper.socket.recv(2**12)
        except ConnectionError:
            data = b""
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            self._keeper_reports |= read_object(line)
        if "exit" in self._keeper_reports or "error" in self._keeper_reports:
            self._see_exit()
        if "survivors" in self._keeper_reports:
            self._has_keeper = False
            self._loop.remove_reader(self._keeper.socket)
            if self._keeper_reports["reusable"]:
                self._pool.put_back(self._keeper)
            else:
                self._keeper.dismiss()
                self._loop.call_later(_RESTOCK_AFTER / 10, self._pool.stock)
            self._ended.set_result(self._keeper_reports["survivors"])
        elif not data:
            self._lose_keeper()

    def _see_exit(self) -> None:
        self._pipes.hang_up()
        self._exited.set()

    def _lose_keeper(self) -> None:
        """The keeper has failed, or was killed or frozen, so its work falls to the bridge."""
        from clawhold.hosts.process.strays import kill_strays

        self._has_keeper = False
        self._loop.remove_reader(self._keeper.socket)
        if stderr := self._keeper.read_stderr():
            log.error("The keeper process failed:\n%s", stderr)
            self._keeper_error = _TERMINAL_CODES.sub(b"", stderr.encode()).decode().splitlines()[-1]
        # A frozen keeper is killed last: until then, no orphan can get away from it.
        sweep = self._loop.run_in_executor(
            None,
            kill_strays,
            self._keeper_reports.get("pid", 0),
            self._marker,
            self._keeper.living_pid(),
        )
        sweep.add_done_callback(lambda _: self._keeper.dismiss(by_force=True))
        sweep.add_done_callback(lambda _: self._see_exit())
        sweep.add_done_callback(lambda _: self._ended.set_result(sweep.result()))
