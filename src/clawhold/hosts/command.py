"""Any command: the prompt goes to its stdin, and its stdout is the reply."""

import uuid
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from clawhold.hosts.host import Answer, Event, Said, SessionOpened, Setup, Turn
from clawhold.hosts.process.process import Process
from clawhold.hosts.program import ProgramHost

_SESSION = "{session}"
_REPLY_KEPT = 2**23
"""Bytes. More than the chat can show, so that an overlong reply is still seen to be one."""


class CommandHost(ProgramHost):
    """Runs a program for each turn: the prompt goes to its stdin, and its stdout is the reply."""

    def __init__(self, argv: Sequence[str], *, stoppable: bool = True, name: str = "") -> None:
        super().__init__(argv)
        self.name = name or Path(argv[0]).name
        self.stoppable = stoppable
        self.remembers = any(_SESSION in argument for argument in argv)

    async def prepare(self, setup: Setup) -> Sequence[str]:
        await super().prepare(setup)
        self._workdir = setup.workdir
        if setup.permissions == "read-only":
            return [f"{self.name} is only told of read-only, in CLAWHOLD_PERMISSIONS."]
        return ()

    async def run(self, turn: Turn) -> AsyncGenerator[Event, None]:
        self.follow_program()
        argv = self.argv
        if self.remembers:
            session = turn.session or str(uuid.uuid4())
            argv = [argument.replace(_SESSION, session) for argument in argv]
            if not turn.session:
                yield SessionOpened(session)
        env = {**self.env, "CLAWHOLD_ROLE": turn.role, "CLAWHOLD_PERMISSIONS": turn.permissions}
        # For guests too: in their empty folder, `python bot.py` would not find its script.
        cwd = self._workdir if turn.role == "guest" else turn.workdir
        async with Process(argv, cwd=cwd, env=env, role=turn.role) as process:
            # This is `full_prompt`, without a copy of what may be megabytes.
            process.write(f"{turn.instructions}\n\n".lstrip(), turn.prompt, "\n")
            process.stdin.close()
            reply = await process.output(_REPLY_KEPT)
            if not await process.succeeded():
                if turn.role == "owner":  # It may be the error, which is not for a guest.
                    yield Said(reply, "answer")
                raise await process.failure()
            yield Answer(reply)
            await process.release()
