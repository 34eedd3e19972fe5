"""Running a program from a function or a custom host, so that a stop really ends it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hosts.host import HostError
from clawhold.hosts.own_work import ended_with_turn
from clawhold.hosts.process.process import Process, environment
from clawhold.hosts.program import locate


class ProgramError(HostError):
    """A program failed. The message is the end of its stderr."""

    def __init__(self, detail: str, exit_code: int, output: str) -> None:
        super().__init__(detail)
        self.exit_code = exit_code
        """Negative if a signal killed it."""
        self.output = output


async def run_program(
    argv: Sequence[str | Path],
    *,
    stdin: str = "",
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a program with no shell, and return its stdout. `env` adds to the environment.

    When this returns or is cancelled, all that the program started is gone, or else it raises
    `SurvivorsError`. A failure is a `ProgramError`, and a missing program a `SetupError`.
    """
    if isinstance(argv, str | Path) or not argv:
        raise SetupError(f'Give the program as a list, such as ["cat", "-n"], not {argv!r}.')
    if not (folder := Path(cwd or ".").absolute()).is_dir():
        raise SetupError(f"{folder} is not a folder, so no program can run in it.")
    program, *arguments = map(str, argv)
    command = [locate(program, folder), *arguments]
    with ended_with_turn():
        async with Process(command, cwd=folder, env={**environment(), **(env or {})}) as process:
            process.stdin.write(stdin.encode())
            process.stdin.close()
            output = await process.output()
            if await process.succeeded():
                return output
            failure = await process.failure()
            if process.exit_code is None:
                raise failure
            raise ProgramError(str(failure), process.exit_code, output)
