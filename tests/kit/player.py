"""player.py RECORDING: write what the real host wrote, and wait wherever it was sent a line."""

import json
import sys
from pathlib import Path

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
