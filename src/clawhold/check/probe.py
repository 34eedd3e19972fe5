"""The probe: the program that the client under test runs as its host.

It tells the check its session and prompt over a socket, and then obeys JSON lines:

    {"print": TEXT}                        write to stdout
    {"branch": ID, "last_words": TEXT}     start two children, and print TEXT on SIGTERM
    {"exit": CODE}

Each of its processes holds a socket of its own. So the check sees a death as a closed socket,
and no process outlives the check. This file runs without site-packages, to start quickly.
"""

import json
import os
import signal
import socket
import sys


def call(port: int, **hello: str) -> socket.socket:
    line = socket.socket()
    line.connect(("127.0.0.1", port))
    line.sendall(json.dumps(hello).encode() + b"\n")
    return line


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


def print_when_terminated(last_words: str) -> None:
    def die(*_: object) -> None:
        try:
            os.write(1, f"{last_words}\n".encode())
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, die)


def main(port: int, session: str) -> None:
    line = call(port, session=session, prompt=sys.stdin.buffer.read().decode(errors="replace"))
    for order in line.makefile("rb"):
        match json.loads(order):
            case {"print": text}:
                os.write(1, f"{text}\n".encode())
            case {"branch": turn, "last_words": last_words}:
                start_child(port, line, turn, escapes=False)
                start_child(port, line, turn, escapes=True)
                print_when_terminated(last_words)
            case {"exit": code}:
                os._exit(code)  # A slower exit would close the socket while the process lives.
    sys.exit("The check has ended.")


if __name__ == "__main__":
    main(int(sys.argv[1]), "".join(sys.argv[2:3]))
