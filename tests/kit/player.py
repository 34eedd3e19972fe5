"""player.py RECORDING: write what the real host wrote, and wait wherever it was sent a line."""

import json
import sys
import time
from pathlib import Path

ASKED = Path("asked")
TELLING = (
    "type",
    "subtype",
    "method",
    "id",
    "request_id",
    "behavior",
    "decision",
    "client_composed",
)
TELLING += ("threadId", "expectedTurnId", "clientUserMessageId")


def gist(message):
    """The fields that must be as they were when the real host accepted the line."""
    inner = (gist(value) for value in message.values() if isinstance(value, dict))
    return [{key: message[key] for key in TELLING if key in message}, *filter(any, inner)]


if "--version" in sys.argv:
    sys.exit()
uuids = {}
for entry in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    if "writes" in entry:
        # The real host withdrew its question when a hook saw this file, which no line records.
        while entry["writes"].get("type") == "control_cancel_request" and not ASKED.exists():
            time.sleep(0.01)
        line = json.dumps(entry["writes"])
        for recorded, live in uuids.items():
            line = line.replace(recorded, live)
        print(line, flush=True)
        continue
    expected, got = entry["reads"], json.loads(input())
    if gist(got) != gist(expected):
        sys.exit(f"The recording has {expected}, but the adapter sent {got}.")
    if "uuid" in expected:
        uuids[expected["uuid"]] = got["uuid"]
sys.stdin.read()
