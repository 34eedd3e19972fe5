"""Run a command in a network namespace that has only loopback, so that nothing can phone home."""

import fcntl
import os
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

if sys.argv[1] == "--inside":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(sys.argv[2], sys.argv[2:])

as_user = ["--map-root-user"] if os.geteuid() else []
inside = [sys.executable, __file__, "--inside", *sys.argv[1:]]
os.execvp("unshare", ["unshare", "--net", *as_user, *inside])
