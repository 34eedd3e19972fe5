"""Functions that another process can import, without the cost of importing a test module."""

import asyncio
import os
import subprocess
import threading

from clawhold import Action, Choice, ToolError


async def obey(turn):
    """Does what the message's first word says."""
    order, _, rest = turn.text.partition(" ")
    match order:
        case "shell":  # In a thread, and then it blocks its own loop too.
            threading.Thread(target=subprocess.run, args=[["sh", "-c", rest]]).start()
            threading.Event().wait()
        case "chat":
            print("a line of its own")
            await turn.react("👍")
            await turn.send(f"{turn.sender.name}: {turn.text_with_quote}", quote=True)
            try:
                await turn.send(file="no-such-file")
            except ToolError:
                return "no file"
        case "ask":
            chosen = await turn.owner.choose(Choice("Which?", [("red", ""), ("blue", "")]))
            decision = await turn.permit(Action("run", "make"))
            return f"{chosen} {decision.is_granted}"
        case "withdraw":
            asking = asyncio.create_task(turn.owner.approve(Action("run", "make")))
            while not os.path.exists(rest):  # noqa: PTH110
                await asyncio.sleep(0.01)
            asking.cancel()
            await asyncio.wait([asking])
            await turn.send("withdrawn")
            await asyncio.Event().wait()
        case "raise":
            raise ValueError(rest)
        case "die":
            os._exit(3)
    return str(os.getpid())
