"""An agent with a memory, a file and a subprocess, which keeps every command rule.

    python examples/notebook.py CODE -- sort     # the code is needed only the first time

It keeps the messages of each conversation, and has the program after `--` answer each one. An
argument `{session}` is replaced by the session's id. "export" sends the notebook as a file.
"""

import argparse
import asyncio
from pathlib import Path

from clawhold import Agent, Options, Turn, run_program

parser = argparse.ArgumentParser()
parser.add_argument("code")
parser.add_argument("program", nargs="+")
parser.add_argument("--folder", type=Path, default=Path("notebooks"))
parser.add_argument("--guests", action="store_true", help="answer friends and groups too")
arguments = parser.parse_args()


async def respond(turn: Turn) -> str:
    # The session's id changes at /new, so what is kept under it starts afresh then.
    notebook = arguments.folder / f"{turn.session}.txt"
    if turn.text == "export":
        if not notebook.exists():
            return "The notebook is empty."
        await turn.send("Here is your notebook.", file=notebook)  # To whoever asked.
        return ""

    with notebook.open("a", encoding="utf-8") as file:
        print(turn.text, file=file)
    argv = [word.replace("{session}", str(turn.session)) for word in arguments.program]
    prompt = f"{turn.stop_note}\n{turn.text}".strip()
    # Unlike a subprocess of our own, this one ends at /stop, with all that it started.
    return await run_program(argv, stdin=prompt, env={"NOTEBOOK": str(notebook)})


async def main() -> None:
    arguments.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    agent = Agent("notebook")
    if not agent.is_paired:
        await agent.pair(arguments.code)
    await agent.run(respond, Options(friends=arguments.guests, groups=arguments.guests))


asyncio.run(main())
