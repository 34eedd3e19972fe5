"""The probe: the program that the client under test runs as its host.

It talks to the check over a socket, in lines of hex-encoded words. It says `run NAME ARGUMENT...`,
and then obeys:

    read all | line | if any       send back what is on stdin
    print DESCRIPTOR TEXT
    save PATH TEXT
    branch ID MANNER TEXT          start two children, and print TEXT when told to end
    signal NUMBER                  die of that signal
    exit CODE

Each of its processes holds a socket of its own. So the check sees a death as a closed socket,
and no process outlives the check. One check runs it hundreds of times, and importing `json`,
`socket` or `signal` at the start would double what each run costs.
"""

import os
import select
import sys
from _socket import socket

_STDIN_COMES_WITHIN = 0.3


def encode(*words: object) -> bytes:
    return " ".join(str(word).encode(errors="replace").hex() for word in words).encode() + b"\n"


def decode(line: bytes) -> list[str]:
    return [bytes.fromhex(word).decode() for word in line.decode().removesuffix("\n").split(" ")]


def call(port: int, *hello: str) -> socket:
    line = socket()
    line.connect(("127.0.0.1", port))
    line.sendall(encode(*hello))
    return line


def read(how_much: str) -> str:
    if how_much == "if any" and not select.select([0], [], [], _STDIN_COMES_WITHIN)[0]:
        return ""
    content = sys.stdin.buffer.readline() if how_much == "line" else sys.stdin.buffer.read()
    return content.decode(errors="replace")


def start_child(port: int, parents_line: socket, turn: str, *, escapes: bool) -> None:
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
        call(port, "child", turn, "escaped" if escapes else "grouped").recv(1)
    finally:
        os._exit(0)


def branch(port: int, line: socket, turn: str, manner: str, last_words: str) -> None:
    import signal

    polite = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    def end(number: int, _: object) -> None:
        try:
            os.write(1, last_words.encode())
        finally:
            if manner == "exits cleanly":
                os._exit(0)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    # The children inherit whether the signals are ignored.
    for number in polite:
        signal.signal(number, signal.SIG_IGN if "ignores" in manner else signal.SIG_DFL)
    start_child(port, line, turn, escapes=True)
    start_child(port, line, turn, escapes=False)
    if manner != "ignores":
        for number in polite:
            signal.signal(number, end)
    line.sendall(encode("busy"))


def main(port: int, name: str, arguments: list[str]) -> None:
    line = call(port, "run", name, *arguments)
    for order in os.fdopen(line.fileno(), "rb", closefd=False):
        match decode(order):
            case ["read", how_much]:
                line.sendall(encode(read(how_much)))
            case ["print", descriptor, text]:
                os.write(int(descriptor), text.encode())
            case ["save", path, text]:
                os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), text.encode())
            case ["branch", turn, manner, last_words]:
                branch(port, line, turn, manner, last_words)
            case ["signal", number]:
                os.kill(os.getpid(), int(number))
            case ["exit", code]:
                os._exit(int(code))  # A slower exit would close the socket while the process lives.
    sys.exit("The check has ended.")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
