"""A host that obeys the scripted model's directives by itself.

    scripted_tool.py command FOLDER SESSION    as a command that keeps its own history
    scripted_tool.py acp FOLDER                as an ACP agent

FOLDER/latest always holds all that the latest turn's session has been told.
FOLDER/commands, if it exists, names the commands that the ACP agent offers.
"""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

FOLDER = Path(sys.argv[2])


class Failure(Exception):
    pass


def obey(session, prompt, may_run=lambda command: True):
    with (FOLDER / session).open("a") as history:
        history.write(prompt)
    (FOLDER / "latest").write_text((FOLDER / session).read_text())
    verb, argument = [("say", "ok"), *re.findall(r"DO:(\w+) ?(.*)", prompt)][-1]
    if verb == "http":
        raise Failure(f"HTTP {argument}")
    if verb == "sh" and may_run(argument):
        quiet = subprocess.DEVNULL
        subprocess.run(argument, shell=True, stdin=quiet, stdout=quiet, check=False)
    return argument if verb == "say" else "done"


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(session, text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": session, "update": update})


def ask_permission(session, command):
    given = {"command": command, "cwd": str(Path.cwd())}
    call = {"toolCallId": "1", "kind": "execute", "rawInput": given}
    kinds = ("allow_always", "allow_once", "reject_once")
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    params = {"sessionId": session, "toolCall": call, "options": options}
    send(id="ask", method="session/request_permission", params=params)
    response = next(line for line in map(json.loads, sys.stdin) if "method" not in line)
    return response["result"]["outcome"].get("optionId") == "allow_once"


def report_offer(session, text):
    commands = [{"name": n, "description": ""} for n in (FOLDER / "commands").read_text().split()]
    used = 2000 if text == "/compact" else 50_000
    for update in (
        {"sessionUpdate": "available_commands_update", "availableCommands": commands},
        {"sessionUpdate": "usage_update", "used": used, "size": 100_000},
    ):
        send(method="session/update", params={"sessionId": session, "update": update})


def answer(method, params):
    session = params.get("sessionId")
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method == "session/new":
        return {"sessionId": str(uuid.uuid4())}
    if method == "session/load":
        if not (FOLDER / session).exists():
            raise Failure("no such session")
        say(session, "something from the history")
        return {}
    text = params["prompt"][-1]["text"]
    if (FOLDER / "commands").exists():
        report_offer(session, text)
    say(session, obey(session, text, lambda command: ask_permission(session, command)))
    return {"stopReason": "end_turn"}


if sys.argv[1] == "command":
    try:
        print(obey(sys.argv[3], sys.stdin.read()))
    except Failure as failure:
        sys.exit(str(failure))
else:
    for request in map(json.loads, sys.stdin):
        if "id" not in request:
            continue
        try:
            send(id=request["id"], result=answer(request["method"], request["params"]))
        except Failure as failure:
            send(id=request["id"], error={"code": -32603, "message": str(failure)})
