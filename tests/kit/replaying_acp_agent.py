"""An ACP agent that plays back a script: `replaying_acp_agent.py FILE`.

The file maps each method to a list of steps, and is read anew for every request. A step is a
message to send, or one of `{"result"}`, `{"error"}`, `{"exit"}`, `{"run": SHELL_COMMAND}` and
`{"until": PATH}`, which waits for that file. Every method that is called is appended to FILE.calls,
unless the agent runs read-only.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = Path(sys.argv[1])

for request in map(json.loads, sys.stdin):
    if "method" not in request or "id" not in request:
        continue
    with contextlib.suppress(PermissionError), SCRIPT.with_suffix(".calls").open("a") as calls:
        print(request["method"], file=calls)
    for step in json.loads(SCRIPT.read_text())[request["method"]]:
        if "exit" in step:
            sys.exit(step["exit"])
        elif "run" in step:
            subprocess.run(step["run"], shell=True, stdin=subprocess.DEVNULL, check=False)
        elif "until" in step:
            while not Path(step["until"]).exists():
                time.sleep(0.01)
        else:
            address = {} if "method" in step else {"id": request["id"]}
            print(json.dumps({"jsonrpc": "2.0", **address, **step}), flush=True)
