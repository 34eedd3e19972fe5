"""What a host launches as its MCP server. It copies bytes between its stdio and the bridge.

It runs without `site` and imports only C modules, to start in a few milliseconds.
"""

import _socket
import posix
import select
import sys

_STDIN = 0
_CHUNK = 2**16


def main(path: str) -> None:
    # A socket's address is limited to about 100 bytes, so it is named from its own folder.
    folder, _, name = path.rpartition("/")
    posix.chdir(folder)
    bridge = _socket.socket(_socket.AF_UNIX)
    bridge.connect(name)
    sources = [_STDIN, bridge.fileno()]
    while True:
        if _STDIN not in select.select(sources, [], [])[0]:
            if not (data := bridge.recv(_CHUNK)):
                return
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif data := posix.read(_STDIN, _CHUNK):
            bridge.sendall(data)
        else:
            bridge.shutdown(_socket.SHUT_WR)
            sources.remove(_STDIN)


if __name__ == "__main__":
    main(sys.argv[1])
