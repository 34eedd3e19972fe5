"""`try` and `hub`: a local hub with a chat in the terminal, and for `try` a bridge as well."""

import asyncio
import contextlib
import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from clawhold import Agent, CommandHost, Host, Hub
from clawhold.cli.cast import Cast
from clawhold.cli.common import Flags
from clawhold.cli.terminal import Terminal
from clawhold.daemon.config import Config
from clawhold.daemon.home import Home

_LOOK_AGAIN = 0.1
"""A turn in a group can end without a word, and so without the hub's noticing."""


async def try_out(name: str, flags: Flags) -> None:
    config = Config(**flags)
    if config.host or config.command:
        host: Host = config.make_host()
    else:
        host, config = _demo(config), replace(config, unconfined_guests=True)
    others = config.other_hosts() if config.host else []
    with tempfile.TemporaryDirectory(prefix="clawhold-try-") as scratch:
        async with Hub() as hub:
            agent = Agent(name, Path(scratch))
            await agent.pair(hub.new_code(), server=hub.url)
            cast = Cast(hub, friends=config.friends, groups=config.groups)
            if config.social:
                cast.add_company()
            terminal = Terminal(hub, cast)
            logging.getLogger("clawhold").addHandler(terminal.log_handler)
            bridge = asyncio.create_task(agent.run(host, config, other_hosts=others))
            chat = asyncio.create_task(_chat(hub, agent, terminal, host.name))
            try:
                done, _ = await asyncio.wait([bridge, chat], return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
            finally:
                chat.cancel()
                bridge.cancel()
                await asyncio.wait([bridge, chat])


async def serve_hub(port: int, name: str) -> None:
    flag = Home(name).flag
    async with Hub(port) as hub:
        code = hub.new_code()
        terminal = Terminal(hub, Cast(hub, friends=True, groups=True))
        terminal.note(f"A local ClawChat is at {hub.url}, with the connect code {code}.")
        terminal.note(f"To pair with it: clawhold pair {code} --server {hub.url}{flag}")
        while not hub.is_connected:
            await hub.changed()
        terminal.note("An agent has connected. You are its owner. :help lists what you can do.")
        async with terminal.showing():
            await terminal.converse()
            if not terminal.is_interactive:
                await asyncio.Event().wait()


def _demo(config: Config) -> Host:
    argv = [sys.executable, "-IS", str(Path(__file__).with_name("demo.py"))]
    return CommandHost(argv, name="The demo tool", stoppable=not config.unstoppable)


async def _chat(hub: Hub, agent: Agent, terminal: Terminal, host_name: str) -> None:
    while not hub.sent:  # The greeting.
        await hub.changed()
    if terminal.is_interactive:
        terminal.note(f"You are the owner, on a local hub. {host_name} answers. :help, or Ctrl-D.")
    async with terminal.showing():
        await terminal.converse()
        if not terminal.is_interactive:
            await _until_all_is_answered(hub, agent, terminal)


async def _until_all_is_answered(hub: Hub, agent: Agent, terminal: Terminal) -> None:
    while True:
        await hub.sync()
        status = await agent.status()
        chats = status["conversations"]
        if status["unsent"] == 0 and any(chat["asking_owner"] for chat in chats):
            await hub.sync()
            terminal.type("/deny")  # No one is left to answer.
        elif not (status["unsent"] or any(c["waiting"] or c["running_for"] for c in chats)):
            await hub.sync()  # A reaction is not stored, so one may still be on its way.
            return
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(hub.changed(), _LOOK_AGAIN)
