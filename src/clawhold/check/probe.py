"""The probe: the program that the client under test runs as its host.

It tells the check its name and arguments over a socket, and then obeys JSON lines:

    {"read": "all" | "line" | "if any"}    send back what is on stdin
    {"print": TEXT, "to": 1 | 2}           write to stdout or stderr
    {"save": TEXT, "to": PATH}
    {"branch": ID, "last_words": TEXT, "on_signal": MANNER}
                                           start two children, and print TEXT when told to end
    {"exit": CODE}
    {"signal": NUMBER}                     die of that signal

Each of its processes holds a socket of its own. So the check sees a death as a closed socket,
and no process outlives the check. This file runs without site-packages, to start quickly.
"""

import json
import os
import select
import signal
import socket
import sys

_POLITE_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_STDIN_COMES_WITHIN = 0.3


def tell(line: socket.socket, **message: object) -> None:
    line.sendall(json.dumps(message).encode() + b"\n")


def call(port: int, **hello: object) -> socket.socket:
    line = socket.socket()
    line.connect(("127.0.0.1", port))
    tell(line, **hello)
    return line


def read(how_much: str) -> str:
    if how_much == "if any" and not select.select([0], [], [], _STDIN_COMES_WITHIN)[0]:
        return ""
    content = sys.stdin.buffer.readline() if how_much == "line" else sys.stdin.buffer.read()
    return content.decode(errors="replace")


def start_child(port: int, parents_line: socket.socket, turn: str, *, escapes: bool) -> None:
    if os.fork():
        return
    try:
        # A child that held the pipes would keep the client waiting for the end of the output.
        os.closerange(0, 3)
        os.close(parents_line.fileno())
        if escapes:
            os.setsid()
            if os.fork():
                return
        call(port, turn=turn, child="escaped" if escapes else "grouped").recv(1)
    finally:
        os._exit(0)


def branch(port: int, line: socket.socket, turn: str, last_words: str, manner: str) -> None:
    def end(number: int, _: object) -> None:
        try:
            os.write(1, last_words.encode())
        finally:
            if manner == "exits cleanly":
                os._exit(0)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    # The children inherit whether the signals are ignored.
    for number in _POLITE_SIGNALS:
        signal.signal(number, signal.SIG_IGN if "ignores" in manner else signal.SIG_DFL)
    start_child(port, line, turn, escapes=True)
    start_child(port, line, turn, escapes=False)
    if manner != "ignores":
        for number in _POLITE_SIGNALS:
            signal.signal(number, end)
    tell(line, busy=True)


def main(port: int, name: str, arguments: list[str]) -> None:
    line = call(port, name=name, arguments=arguments)
    for order in line.makefile("rb"):
        match json.loads(order):
            case {"read": how_much}:
                tell(line, stdin=read(how_much))
            case {"print": text, "to": descriptor}:
                os.write(descriptor, text.encode())
            case {"save": text, "to": path}:
                os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), text.encode())
            case {"branch": turn, "last_words": last_words, "on_signal": manner}:
                branch(port, line, turn, last_words, manner)
            case {"signal": number}:
                signal.raise_signal(number)
            case {"exit": code}:
                os._exit(code)  # A slower exit would close the socket while the process lives.
    sys.exit("The check has ended.")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
