"""A Pydantic AI agent with a memory, a tool and a command of its own.

    pip install 'pydantic-ai-slim[openai]'    # and set OPENAI_API_KEY
    python examples/pydantic_agent.py CODE -- grep -i -f - handbook.txt

The code is needed only the first time. The model's tool runs the program after `--`, with its
query on stdin. Pydantic AI runs such a tool in a thread, which Python cannot end. So the agent gets
a process of its own, and /stop ends that.
"""

import argparse
import asyncio
import subprocess
from pathlib import Path

import pydantic_ai
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelRequest

from clawhold import Agent, Options, ProcessHost, Turn

parser = argparse.ArgumentParser()
parser.add_argument("code")
parser.add_argument("program", nargs="+")
parser.add_argument("--model", default="openai-chat:gpt-5")
parser.add_argument("--folder", type=Path, default=Path("histories"))
parser.add_argument("--guests", action="store_true", help="answer friends and groups too")
arguments = parser.parse_args()

agent = Agent("librarian")
librarian = pydantic_ai.Agent(arguments.model)


@librarian.tool_plain
def look_up(query: str) -> str:
    """Search the handbook."""
    found = subprocess.run(arguments.program, input=query, capture_output=True, text=True)
    return found.stdout or "Nothing was found."


def history_file(turn: Turn) -> Path:
    """On disk, since a stop ends the process. The session's id changes at /new."""
    return arguments.folder / f"{turn.session}.json"


def history(turn: Turn) -> list[ModelMessage]:
    file = history_file(turn)
    return ModelMessagesTypeAdapter.validate_json(file.read_bytes()) if file.exists() else []


def save(turn: Turn, messages: list[ModelMessage]) -> None:
    """In one step, so that a stop cannot leave half a file."""
    draft = history_file(turn).with_suffix(".draft")
    draft.write_bytes(ModelMessagesTypeAdapter.dump_json(messages))
    draft.replace(history_file(turn))


async def respond(turn: Turn) -> str:
    # The request is saved first: after a stop, the note must have something to speak of.
    save(turn, messages := [*history(turn), ModelRequest.user_text_prompt(turn.text_with_quote)])
    instructions = f"{turn.instructions}\n\n{turn.stop_note}"
    result = await librarian.run(message_history=messages, instructions=instructions)
    save(turn, result.all_messages())
    return result.output


@agent.command("/length", "how long this conversation is")
async def length(turn: Turn) -> str:
    return f"The model remembers {len(history(turn))} messages."


async def main() -> None:
    arguments.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not agent.is_paired:
        await agent.pair(arguments.code)
    options = Options(friends=arguments.guests, groups=arguments.guests)
    await agent.run(ProcessHost(respond), options)


if __name__ == "__main__":  # The agent's process imports this file too.
    asyncio.run(main())
