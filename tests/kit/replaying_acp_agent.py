"""An ACP agent that plays back a script: `replaying_acp_agent.py FILE`.

The file maps each method to a list of steps, and is read anew for every request. A step is a
message to send, or one of `{"result"}`, `{"error"}`, `{"exit"}` and `{"until": PATH}`, which waits
for that file. Every method that is called is appended to FILE.calls.
"""

import json
import sys
import time
from pathlib import Path

SCRIPT = Path(sys.argv[1])

for request in map(json.loads, sys.stdin):
    if "method" not in request or "id" not in request:
        continue
    with SCRIPT.with_suffix(".calls").open("a") as calls:
        print(request["method"], file=calls)
    for step in json.loads(SCRIPT.read_text())[request["method"]]:
        if "exit" in step:
            sys.exit(step["exit"])
        elif "until" in step:
            while not Path(step["until"]).exists():
                time.sleep(0.01)
        else:
            address = {} if "method" in step else {"id": request["id"]}
            print(json.dumps({"jsonrpc": "2.0", **address, **step}), flush=True)
