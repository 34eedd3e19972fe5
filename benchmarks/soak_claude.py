"""Stands in for `claude` in the soak. It speaks stream-json, and each message is a number.

For each message it gives a receipt, asks leave to run a tool, and then signs the ledger. Its answer
is the numbers that the turn took up. It starts once for each turn, so it imports little.

Some messages also start a task or plan a turn. The turn that this leads to answers with its name.
So does a turn in another thread. Each turn notes the folder that it was started in.
"""

import json
import os
import sys
import time
from collections import deque


class Turn:
    """The prompt and the follow-ups that come through stdin."""

    def __init__(self):
        self.waiting = deque()
        self.first = None
        self.folder = os.path.basename(os.getcwd())  # noqa: PTH109, PTH119
        os.chdir(os.environ["CLAUDE_SOAK_BOOKS"])

    def run(self):
        while True:
            while not self.waiting:
                self.read()
            if not self.waiting[0][1].isdigit():
                self.answer_own_turn(*self.waiting.popleft())
                continue
            # An escaped child, which lives for as long as there is work.
            sleep = os.environ["CLAUDE_SOAK_SLEEP"]
            child = os.posix_spawnp("setsid", ["setsid", *sleep.split()], os.environ)
            done = {}
            while self.waiting:
                line, number = self.waiting.popleft()
                self.take_up(line, number)
                self.work(number, child)
                done[line] = number
                if int(number) % 3 == 1:
                    break  # A follow-up that waits gets a result of its own.
            os.kill(child, 9)
            os.waitpid(child, 0)
            write(type="result", result=" ".join(done.values()), user_message_uuids=[*done])

    def answer_own_turn(self, line, text):
        name = json.loads(text)["name"] if text.startswith("{") else text
        write(type="system", subtype="init", session_id="soak", capabilities=[])
        sign("own_turns", name)
        sign("places", f"{name}:{self.folder}")
        is_named_by_bridge = name.startswith(("task", "plan"))
        write(
            type="result",
            result="Seen." if is_named_by_bridge else f"Did {name}.",
            user_message_uuids=[line],
        )

    def begin_later_work(self, number):
        if int(number) % 20 == 5 or os.access(number, os.F_OK):
            name, sleep = f"task-{number}", os.environ["CLAUDE_SOAK_SLEEP"]
            # The task of a turn that works until it is killed does so too.
            rest = "wait" if os.access(number, os.F_OK) else "sleep 0.1"
            command = f"echo {name} >> task_runs; setsid {sleep} & {rest}"
            self.call(name, "start_task", command=command, name=name)
        if int(number) % 20 == 14:
            name = f"plan-{number}"
            soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
            self.call(name, "schedule", text=name, at=soon, reminder=int(number) % 40 == 14)

    def call(self, label, tool, /, **arguments):
        use = {
            "type": "tool_use",
            "id": label,
            "name": f"mcp__clawhold__{tool}",
            "input": arguments,
        }
        write(type="assistant", message={"content": [use]})
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        response = self.request(subtype="mcp_message", server_name="clawhold", message=message)
        failed = response["response"]["mcp_response"]["result"].get("isError")
        sign("refused" if failed else "accepted", label)

    def take_up(self, line, number):
        sign("joined" if self.first else "led", number)
        write(type="command_lifecycle", command_uuid=line, state="started")
        if not self.first:
            self.first = number
            # Some turns give no receipts, so that their follow-ups are left for the next.
            capabilities = ["msg_lifecycle_v1"] if int(number) % 7 else []
            write(type="system", subtype="init", session_id="soak", capabilities=capabilities)

    def work(self, number, child):
        self.request(subtype="can_use_tool", tool_name="Bash", input={"command": f"sign {number}"})
        sign("ledger", number)
        sign("places", f"{number}:{self.folder}")
        self.begin_later_work(number)
        # A file with its number tells it to work until it is killed.
        if os.access(number, os.F_OK):
            os.remove(number)  # noqa: PTH107
            os.waitpid(child, 0)

    def request(self, **request):
        """Ask the bridge, and wait for its response. A call of an MCP tool goes this way too."""
        write(type="control_request", request_id=os.urandom(8).hex(), request=request)
        while (message := self.read())["type"] != "control_response":
            pass
        return message["response"]

    def read(self):
        message = json.loads(sys.stdin.readline() or sys.exit())
        if message["type"] == "user":
            number = message["message"]["content"][-1]["text"].splitlines()[-1]
            self.waiting.append((message["uuid"], number))
        return message


def write(**message):
    print(json.dumps(message), flush=True)


def sign(book, number):
    with open(book, "a") as file:  # noqa: PTH123
        file.write(f"{number}\n")


if __name__ == "__main__" and "-p" in sys.argv:
    Turn().run()
