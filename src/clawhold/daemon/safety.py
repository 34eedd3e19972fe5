"""The setups that are refused, because they would hand over more than anyone means to."""

from pathlib import Path

from clawhold.bridge.options import Options
from clawhold.errors import SetupError
from clawhold.hosts.command import CommandHost
from clawhold.hosts.host import Host
from clawhold.hosts.policy import real_path
from clawhold.hosts.program import ProgramHost
from clawhold.hosts.reach import home_of


def refuse_unsafe(host: Host, options: Options) -> None:
    if isinstance(host, CommandHost) and options.has_guests and not options.unconfined_guests:
        raise SetupError(
            f"With --friends or --groups, strangers' messages would reach {host.name} with all of"
            " your rights. If it is made for them, add --unconfined-guests (in config.toml:"
            " unconfined-guests = true). Otherwise leave those two off, or use claude or codex."
        )
    if isinstance(host, ProgramHost) and host.is_coding_agent and options.permissions != "full":
        homes = {real_path(Path.home()), real_path(home_of(host.env))}
        fixes = {options.workdir: "Start clawhold in a project's folder, or give --workdir DIR."}
        for name, folder in options.projects.items():
            fixes.setdefault(
                folder, f"In config.toml, give the project {name!r} a narrower folder."
            )
        for folder, fix in fixes.items():
            if any(home.is_relative_to(real_path(folder)) for home in homes):
                raise SetupError(
                    f"{host.name} reads the folder that it works in unasked, and {folder} holds"
                    f" your whole home folder, with its keys and logins. {fix}"
                )
