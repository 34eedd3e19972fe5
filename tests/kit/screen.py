"""A program on a real pseudo-terminal, seen as its user would see it."""

import asyncio
import contextlib
import os
import termios

import pyte


class Screen:
    def __init__(self, columns=100, rows=40):
        self.terminal = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self.terminal)
        self._ours, self._theirs = os.openpty()
        termios.tcsetwinsize(self._ours, (rows, columns))
        self.terminal.write_process_input = self.type  # Answers "where is the cursor?".
        self._changed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def running(self, *argv, env, cwd=None):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs)
        env = {**env, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        process = await asyncio.create_subprocess_exec(*argv, env=env, cwd=cwd, **streams)
        asyncio.get_running_loop().add_reader(self._ours, self._read)
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            await process.wait()
            asyncio.get_running_loop().remove_reader(self._ours)
            os.close(self._ours)
            os.close(self._theirs)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.terminal.display).rstrip()

    def type(self, keys):
        os.write(self._ours, keys.encode())

    async def shows(self, words):
        try:
            async with asyncio.timeout(30):
                while words not in self.text:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise AssertionError(f"{words!r} is not on the screen:\n{self.text}") from None

    def _read(self):
        self._stream.feed(os.read(self._ours, 2**16))
        self._changed.set()
