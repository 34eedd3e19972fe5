"""A program's three pipes, as asyncio streams that are ready without a turn of the loop.

asyncio's own pipe transports wait for the end of the file, which never comes while a leftover child
holds stdout. These end when the program does.
"""

import asyncio
import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator

_CHUNK = 2**16
_MOST_BUFFERED = 2**20
"""The most that a pipe can hold, and so the most that a program can have left unread."""
_STDERR_KEPT = 2000


class _Output(asyncio.ReadTransport):
    """A pipe that the program writes to. Its data goes to `take` as it comes."""

    def __init__(self, take: Callable[[bytes], None], at_end: Callable[[], None]) -> None:
        super().__init__()
        self.ours, self.theirs = os.pipe()
        os.set_blocking(self.ours, False)
        self._loop = asyncio.get_running_loop()
        self._take, self._at_end = take, at_end
        self._is_open = True
        self.resume_reading()

    def pause_reading(self) -> None:
        if self._is_open:
            self._loop.remove_reader(self.ours)

    def resume_reading(self) -> None:
        if self._is_open:
            self._loop.add_reader(self.ours, self._read)

    def hang_up(self) -> None:
        """Take what is in the pipe now, and no more."""
        for _ in range(_MOST_BUFFERED // _CHUNK):
            if not (self._is_open and self._read()):
                break
        self.close()

    def close(self) -> None:
        if self._is_open:
            self.pause_reading()
            self._is_open = False
            os.close(self.ours)
            self._at_end()

    def _read(self) -> bool:
        try:
            data = os.read(self.ours, _CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._take(data)
        else:
            self.close()
        return bool(data)


class _Input(asyncio.WriteTransport):
    """The pipe that the program reads. What does not fit yet is buffered."""

    def __init__(self) -> None:
        super().__init__()
        self.theirs, self._ours = os.pipe()
        os.set_blocking(self._ours, False)
        self._loop = asyncio.get_running_loop()
        self._unwritten: deque[memoryview] = deque()
        self._is_open, self._is_closing, self._is_watched = True, False, False

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._is_closing:
            self._unwritten.append(memoryview(bytes(data)))
            self._flush()

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        self._is_closing = True
        if not self._unwritten:
            self.abort()

    def abort(self) -> None:
        if self._is_open:
            self._watch(False)
            self._is_open, self._is_closing = False, True
            os.close(self._ours)

    def _flush(self) -> None:
        try:
            while self._unwritten:
                first = self._unwritten[0]
                if rest := first[os.write(self._ours, first) :]:
                    self._unwritten[0] = rest
                    break
                self._unwritten.popleft()
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unwritten.clear()
        self._watch(bool(self._unwritten))
        if self._is_closing:
            self.close()

    def _watch(self, is_needed: bool) -> None:
        if is_needed and not self._is_watched:
            self._loop.add_writer(self._ours, self._flush)
        elif self._is_watched and not is_needed:
            self._loop.remove_writer(self._ours)
        self._is_watched = is_needed


class Pipes:
    """Streams for stdin and stdout, and the end of what came on stderr."""

    def __init__(self, on_stderr: Callable[[bytes], object]) -> None:
        self._on_stderr = on_stderr
        self.stdout = asyncio.StreamReader()
        self.stderr_tail = b""
        self._in = _Input()
        self._out = _Output(self.stdout.feed_data, self.stdout.feed_eof)
        self._err = _Output(self._keep_tail, lambda: None)
        self.stdout.set_transport(self._out)
        protocol = asyncio.StreamReaderProtocol(self.stdout)
        self.stdin = asyncio.StreamWriter(self._in, protocol, None, asyncio.get_running_loop())

    @contextlib.contextmanager
    def lend(self) -> Iterator[list[int]]:
        """The program's three ends, then our two reading ends. Only ours stay open here."""
        theirs = [self._in.theirs, self._out.theirs, self._err.theirs]
        try:
            yield [*theirs, self._out.ours, self._err.ours]
        finally:
            for end in theirs:
                os.close(end)

    def hang_up(self) -> None:
        self._out.hang_up()
        self._err.hang_up()

    def close(self) -> None:
        self._in.abort()
        self._out.close()
        self._err.close()

    def _keep_tail(self, data: bytes) -> None:
        self.stderr_tail = (self.stderr_tail + data)[-_STDERR_KEPT:]
        self._on_stderr(data)
