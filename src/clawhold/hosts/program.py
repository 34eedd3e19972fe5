"""What the hosts that are programs have in common."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from clawhold.errors import SetupError
from clawhold.hosts.host import Host, Setup
from clawhold.hosts.process.pool import POOLS
from clawhold.hosts.process.process import KeeperError, Process, environment
from clawhold.hosts.shell import Shell, find_shell
from clawhold.lenient import Json


def locate(program: str, workdir: Path, path: str | None = None) -> str:
    """The absolute path of a program, looked for as a shell would and then in the workdir."""
    found = shutil.which(os.path.expanduser(program), path=path)
    if not found and "/" in program:
        found = shutil.which(workdir / program)
    if found:
        if fault := _fault_in_script(Path(found)):
            raise SetupError(f"Cannot run {found}: {fault}")
        return str(Path(found).absolute())
    if Path(program).is_file():
        raise SetupError(f"Cannot run {program!r}. Make it executable and give its path: ./NAME")
    raise SetupError(f"The program {program!r} was not found. Install it, or give its full path.")


def _fault_in_script(file: Path) -> str | None:
    """For these the system says only "not found" or "format error", and not until a turn."""
    if not os.access(file, os.R_OK):
        return None
    with file.open("rb") as content:
        head = content.read(256)
    if not head.startswith(b"#!"):
        is_binary = b"\0" in head
        return (
            None if is_binary else "a script must begin with a line such as #!/bin/sh, and no BOM."
        )
    line = os.fsdecode(head[2:].partition(b"\n")[0])
    if line.endswith("\r"):
        return "it has Windows line ends. Save it with LF."
    if not shutil.which(interpreter := "".join(line.split()[:1])):
        return f"its first line names {interpreter!r}, which was not found. Install that."
    return None


class ProgramHost(Host):
    """What all hosts that are a program on this computer have in common."""

    version_arguments: ClassVar[Sequence[str]] = ()

    def __init__(self, argv: Sequence[str]) -> None:
        if isinstance(argv, str) or not argv:
            raise SetupError(f'Give the program as a list, such as ["cat", "-n"], not {argv!r}.')
        self.argv = list(argv)
        self.env = environment()

    async def prepare(self, setup: Setup) -> Sequence[str]:
        self.follow_program()
        self.argv[0] = locate(self.argv[0], setup.workdir, self.env.get("PATH"))
        POOLS["owner"].stock()
        return ()

    def follow_program(self) -> None:
        """If the program has left its folder on PATH, as at a reinstall, look in the others."""
        program, folders = Path(self.argv[0]), os.get_exec_path(self.env)
        is_on_path = os.path.normpath(program.parent) in map(os.path.normpath, folders)
        if program.is_absolute() and is_on_path:
            # A relative entry would mean another folder in each project.
            path = os.pathsep.join(filter(os.path.isabs, folders))
            found = shutil.which(self.argv[0]) or shutil.which(program.name, path=path)
            self.argv[0] = found or self.argv[0]

    async def version(self) -> str:
        """Empty for a program of unknown make: it might take `--version` for a prompt."""
        if not self.version_arguments:
            return ""
        has_run, said = await self.ask_program(*self.version_arguments)
        if not has_run:
            raise SetupError(f"{self.argv[0]} does not start: {said}. Install it again.")
        return said.strip()

    def shell(self, workdir: Path, session: str) -> Shell:
        """One like that of the turn which runs there. This reads files, so call it in a thread."""
        return Shell(find_shell(self.env), self.env)

    async def ask_in_json(self, arguments: Sequence[str], *lines: Json, answer: Json) -> Json:
        """Send lines outside any turn. Returns the first line back that has `answer`'s fields."""
        self.follow_program()
        async with Process([self.argv[0], *arguments], cwd=Path("/"), env=self.env) as process:
            process.grace = 0
            for line in lines:
                process.send(line)
            async for message in process.messages():
                if answer.items() <= message.items():
                    return message
            raise await process.failure()

    async def ask_program(self, *arguments: str) -> tuple[bool, str]:
        """Run the program outside any turn. Returns whether it succeeded, and what it said."""
        self.follow_program()
        async with Process([self.argv[0], *arguments], cwd=Path("/"), env=self.env) as process:
            process.stdin.close()
            said = await process.output()
            if await process.succeeded():
                return True, said
            if isinstance(failure := await process.failure(), KeeperError):
                raise failure
            return False, str(failure)
