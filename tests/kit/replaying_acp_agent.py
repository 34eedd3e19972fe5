"""An ACP agent that plays back a script: `replaying_acp_agent.py FILE`.

The file maps each method to a list of steps, and is read anew for every request. A step is a
message to send, or one of `{"result"}`, `{"error"}`, `{"exit"}`, `{"run": SHELL_COMMAND}` and
`{"until": PATH}`, which waits for that file. The steps under "response" follow each response.
A result or an error answers the latest request. All that the agent reads is appended to
FILE.received, unless it runs read-only.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = Path(sys.argv[1])

for line in sys.stdin:
    with contextlib.suppress(PermissionError), SCRIPT.with_suffix(".received").open("a") as log:
        log.write(line)
    message, script = json.loads(line), json.loads(SCRIPT.read_text())
    if "method" in message and "id" in message:
        request, steps = message, script[message["method"]]
    else:
        steps = script.get(message.get("method", "response"), [])
    for step in steps:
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
