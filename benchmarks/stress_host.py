"""Stands in for `claude`. Told to play, it prints the file `output`. Then it ends the turn."""

import shutil
import sys
from pathlib import Path

if "--version" in sys.argv:
    sys.exit()
sys.stdin.buffer.readline()
if b'play"}' in sys.stdin.buffer.readline()[-200:]:
    with Path("output").open("rb") as output:
        is_request = b"control_request" in output.peek()
        shutil.copyfileobj(output, sys.stdout.buffer)
    sys.stdout.flush()
    if is_request:
        sys.stdin.buffer.readline()
print('{"type": "result", "result": "played"}')
