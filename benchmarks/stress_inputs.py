"""The worst inputs found for each path. A row of the table is the slowest of its inputs."""

import json

from benchmarks.figures import MIB

FRAME, LINE = 8 * MIB - 2000, 32 * MIB - 2000
HOLE = "<hole>"
"""Stands in a frame or a line for JSON that is put in as text."""

STRINGS = ["a", "\\n", "\\\\", '\\",', "\\ud83d", "漢", "@a ", " ", "`/deny"]
VALUES = ["[],", "0,", '{"kind":"text","text":"a"},', "[" * 50 + "]" * 50 + ","]
MARKDOWN = [
    ">#\nb\n",
    "```\n",
    "#\n",
    ">" * 19 + "\n\n",
    ">- >- >-\n\n",
    "a|\n-|\n\n",
    "\n",
    "`/deny",
]


def repeated(unit, size):
    return unit * (size // len(unit.encode()))


def strings(size):
    """The emoji makes Python keep every character of the string in four bytes."""
    return (f'"😀{repeated(unit, size)}."' for unit in STRINGS)


def crowds(size):
    yield from (f"[{repeated(unit, size)}0]" for unit in VALUES)
    yield "[" * (size // 2) + "]" * (size // 2)
    yield '{"a":' * (size // 6) + "0" + "}" * (size // 6)


def replies():
    yield ">#\nb\n" * 1700
    for unit in MARKDOWN:
        yield repeated("x\n```\n```\n" + repeated(unit, 2000), 8 * MIB)


def command_outputs():
    yield from (repeated(unit, LINE) + "." for unit in ("\x1b[m", "\x1b[", "\x1b[31m漢\n"))


def filled(outer, inner):
    return json.dumps(outer).replace(json.dumps(HOLE), inner, 1) + "\n"


def _assistant(content):
    return {"type": "assistant", "message": {"id": "1", "content": content}}


def _request(**request):
    return {"type": "control_request", "request_id": "1", "request": request}


def long_lines():
    for string in strings(LINE):
        yield filled(_assistant([{"type": "text", "text": HOLE}]), string)


def crowded_lines():
    call = '{"type":"tool_use","id":"1"},'
    for crowd in (*crowds(2 * MIB), f"[{repeated(call, 2 * MIB)}0]"):
        yield filled(_assistant(HOLE), crowd)


def floods():
    yield "\n" * 200_000
    yield (json.dumps(_assistant([{"type": "tool_use", "id": "1"}])) + "\n") * 50_000


def tool_calls():
    params = {"name": "send_message", "arguments": {"text": HOLE}}
    call = {"id": 1, "method": "tools/call", "params": params}
    for string in strings(FRAME):
        yield filled(_request(subtype="mcp_message", message=call), string)


def questions():
    def asking(tool, **given):
        request = _request(subtype="can_use_tool", tool_name=tool, input=given)
        return json.dumps(request) + "\n"

    rows = [f"{number % 3},0,0\n" for number in range(4000)]
    yield asking(
        "Edit", file_path="a.csv", old_string="".join(rows), new_string="".join(rows[::-2])
    )
    every_character = "".join(map(chr, range(0xE000, 0x110000)))
    for text in (every_character, "` " * 999_000, "\n" * 1_999_000, "\u200b" * 1_999_000):
        yield asking("Bash", command=text)
        yield asking("Write", file_path="a", content=text)
        yield asking("AskUserQuestion", questions=[{"question": text, "options": []}])
    options = [{"label": str(number)} for number in range(1, 10_000)]
    yield asking("AskUserQuestion", questions=[{"question": "Which?", "options": options}])


def commentary(count):
    call = {"type": "tool_use", "id": "1"}
    lines = (_assistant([{"type": "text", "text": f"step\n{n}"}, call]) for n in range(count))
    return "".join(json.dumps(line) + "\n" for line in lines)


def crowded_frames():
    yield from crowds(FRAME)
    yield json.dumps([{"kind": "mention", "user_id": str(number)} for number in range(6000)])


def fragments(size):
    return (f'[{{"kind":"text","text":{string}}}]' for string in strings(size))


def logs():
    yield repeated("2026-01-01 12:00:00\tINFO a line of a log\n", 6 * MIB)
    yield repeated("```\n```\n" + "> -\n" * 500, 70_000)
