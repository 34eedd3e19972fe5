"""How an ACP agent is started under each of the permissions."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clawhold.errors import SetupError
from clawhold.hosts.acp import known
from clawhold.hosts.policy import Permissions, real_path
from clawhold.hosts.process import landlock
from clawhold.hosts.process.process import Process
from clawhold.hosts.reach import home_of

_DEVICES = Path("/dev")


@dataclass(frozen=True)
class Launch:
    """What is added to an agent's start."""

    variables: Mapping[str, str] = field(default_factory=dict)
    writable: Sequence[Path] | None = None
    """The only folders that it may write, besides a scratch folder. None for no such limit."""

    async def start(
        self, argv: Sequence[str], workdir: Path, env: Mapping[str, str]
    ) -> tuple[Process, "Scratch"]:
        scratch = Scratch()
        env = {**env, **self.variables}
        if self.variables:
            env[known.ADDON_LOADED] = str(scratch.addon_loaded)
        if self.writable is not None:
            argv = landlock.confined(argv, [*self.writable, scratch.folder])
            env["TMPDIR"] = str(scratch.folder)
        try:
            return await Process(argv, cwd=workdir, env=env).__aenter__(), scratch
        except BaseException:
            scratch.remove()
            raise


class Scratch:
    """A private folder that lasts as long as one agent process."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="clawhold-acp-"))
        self.addon_loaded = self.folder / "addon-loaded"

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def plan_launch(
    agent: str | None,
    argv: Sequence[str],
    env: Mapping[str, str],
    workdir: Path,
    permissions: Permissions,
) -> Launch:
    """`agent` is its name, or None while it could be any of the known ones."""
    if permissions == "full":
        return Launch()
    names = known.KNOWN if agent is None else [agent]
    variables = known.asking_variables(names, env)
    if permissions != "read-only":
        return Launch(variables)
    variables["CLAWHOLD_PERMISSIONS"] = permissions
    if not landlock.is_available():
        raise SetupError(
            "An ACP agent cannot be kept read-only on this computer: that takes Linux 6.2 or later,"
            " with Landlock on. Use --permissions ask, or claude or codex."
        )
    known.make_folders(agent or "", env)
    folders = [_DEVICES, *(path for name in names for path in known.state_folders(name, env))]
    if Path(argv[0]).name == "npx":
        folders.append(Path(env.get("npm_config_cache") or home_of(env) / ".npm"))
    folders = [real_path(folder) for folder in folders if os.path.isdir(folder)]  # noqa: PTH112
    project = real_path(workdir)
    for folder in folders:
        if project.is_relative_to(folder) or folder.is_relative_to(project):
            raise SetupError(
                f"{workdir} cannot be kept read-only, since the agent must be able to write"
                f" {folder}. Choose another folder with --workdir, or use --permissions ask."
            )
    return Launch(variables, folders)
