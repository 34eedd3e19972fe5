"""What a host launches as its MCP server. It lives exactly as long as the real one.

It runs without `site` and imports only C modules, to start in a few milliseconds.
"""

import _socket
import sys


def main(nursery: str, bridge: str) -> None:
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(nursery)
    stdio = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1))
    address = bridge.encode(errors="surrogateescape")
    line.sendmsg([address], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, stdio)])
    line.recv(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
