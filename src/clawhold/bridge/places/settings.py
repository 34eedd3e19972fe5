"""The few settings that the owner can change by message. They outlast `/new` and a restart."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from clawhold.bridge.options import FollowUps, Options, Verbosity
from clawhold.bridge.places.host_choice import HostChoice
from clawhold.bridge.sending.line import locale_of
from clawhold.bridge.turn.sandbox import why_no_sandbox
from clawhold.commands.phrasebook import Phrasebook
from clawhold.errors import ToolError
from clawhold.hosts.host import MODEL_NAME, Host
from clawhold.hosts.policy import EDITING, Permissions, real_path
from clawhold.hosts.repository import project_of
from clawhold.protocol.outgoing import code_span
from clawhold.store.facts import Settings
from clawhold.store.sessions import Place, Session
from clawhold.store.store import Store

DEFAULT = "default"
MODES_IN_CHAT: tuple[Permissions, ...] = ("read-only", "ask", "edits", "auto")
"""From the narrowest to the widest."""
LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}")
_TRIES_OF_A_PROVEN_MODEL = 3
"""One failure may be an outage. More mean that it is retired or used up."""
_PROJECTS_SHOWN = 60
"""Characters, so that `/help` fits a phone."""
_OPENED_OFFERED = 5


class ChatSettings:
    """Each setting as it is in force: what the owner said, or else what the config says."""

    def __init__(self, store: Store, options: Options, hosts: HostChoice) -> None:
        self._store = store
        self._options = options
        self.hosts = hosts
        self._failures = 0

    @property
    def model(self) -> str:
        is_configured_host = self._host is self.hosts.configured
        return self._set("model") or (self._options.model if is_configured_host else "")

    @property
    def effort(self) -> str:
        return self._saved.effort if self._set("model") else ""

    @property
    def usual_model(self) -> str:
        return self._saved.usual_model

    @property
    def workdir(self) -> Path:
        if (entered := self._store.settings.value.folder) in self._opened:
            return Path(entered)
        return self._options.projects.get(self._set("project"), self._options.workdir)

    @property
    def configured_folders(self) -> dict[Path, str]:
        """With the project's name for each. The workdir has none."""
        names = self.choices().get("project", [])
        return {self._options.workdir: ""} | {self._options.projects[name]: name for name in names}

    @property
    def folders(self) -> dict[Path, str]:
        """All that may be entered: the config's, and then those that `/cd` opened."""
        folders = self.configured_folders
        for opened in map(Path, self._opened):
            if real_path(opened) == opened:  # The owner's yes was not for where a later link leads.
                folders.setdefault(opened, "")
        return folders

    @property
    def folders_to_offer(self) -> list[Path]:
        """Those that are there, and of the opened ones only as many as fit into a list."""
        most = len(self.configured_folders) + _OPENED_OFFERED
        return [folder for folder in self.folders if folder.is_dir()][:most]

    @property
    def place(self) -> Place:
        """Where the main thread's next message would run."""
        return Place(self._host.name, str(self.workdir))

    @property
    def has_host_commands(self) -> bool:
        return self._host.is_coding_agent and self._options.host_commands

    def may_work_in(self, folder: Path) -> bool:
        forks = (each.workdir for each in self._store.threads.all().values() if each.worktree)
        return (folder in self.folders or str(folder) in forks) and folder.is_dir()

    def folder_name(self, folder: Path) -> str:
        return code_span(self.folders.get(folder) or folder.name or str(folder), 30)

    def enter(self, folder: Path) -> None:
        """One that is not among `folders` becomes so. Only the owner's own yes may lead to that."""
        if folder in (configured := self.configured_folders):
            self._save(project=configured[folder], folder="")
            return
        with self._store.transaction():
            self._store.opened.set(tuple(dict.fromkeys([str(folder), *self._store.opened.value])))
            self._save(project="", folder=str(folder))

    def close(self, root: Path) -> None:
        """Forget the opened folders in a worktree that was removed."""
        opened = self._store.opened
        opened.set(tuple(each for each in opened.value if not Path(each).is_relative_to(root)))

    @property
    def is_mode_fixed(self) -> bool:
        """`read-only` in the config is a ceiling, and `full` is set and ended at the desk."""
        return self._options.permissions not in ("ask", *EDITING)

    def project(self, place: Place) -> Path:
        """What a place's mode and rules belong to. A fork has those of the folder that it left."""
        records, folder = self._store.threads.all().values(), place.workdir
        origins = {each.workdir: each.worktree.origin for each in records if each.worktree}
        while folder in origins:
            folder = origins.pop(folder)
        return project_of(Path(folder))

    def mode(self, place: Place) -> Permissions:
        """The lasting one of its project. No tool changes it."""
        grants = self._store.grants
        chosen = grants.get(self.project(place)).mode if grants and not self.is_mode_fixed else ""
        return next((each for each in MODES_IN_CHAT if each == chosen), self._options.permissions)

    def permissions(self, session: Session, place: Place) -> Permissions:
        """What a turn gets: the mode, with `/approve edits`, and as far as its host can hold it."""
        mode, host = self.mode(place), self.hosts.named(place.host)
        if mode == "auto" and (not host.has_sandbox or host.missing_for_sandbox()):
            return "edits"
        return "edits" if session.allows_edits and mode == "ask" else mode

    def permissions_line(
        self, phrases: Phrasebook, session: Session, place: Place, *, allows_all: bool = False
    ) -> str:
        mode, host = self.mode(place), self.hosts.named(place.host)
        in_force: str = self.permissions(session, place)
        if allows_all and in_force != "read-only":
            in_force = "all"
        elif (mode, in_force) == ("ask", "edits"):
            in_force = "edits_granted"
        elif not host.mounts_tools:
            return ""  # Whether a plain command honours the mode is not known.
        if in_force not in ("full", "read-only") and host.asks_first != "yes":
            in_force = "unproven" if host.asks_first == "unproven" else "unasked"
        which = phrases.say(f"permissions.{in_force}", host=host.name)
        lack = why_no_sandbox(host, phrases) if mode == "auto" else ""
        return phrases.say("status.permissions", which=which) + (lack and f"\n{lack}")

    @property
    def progress(self) -> str:
        return self._set("progress") or self._options.progress

    @property
    def follow_ups(self) -> str:
        return self._set("follow_ups") or self._options.follow_ups

    def choices(self) -> dict[str, list[str]]:
        """What can be changed with this host, and the values to pick from where there is a list."""
        if not self._host.mounts_tools:
            return {}
        choices: dict[str, list[str]] = {"model": []} if self._host.takes_model else {}
        if self._options.projects:
            choices["project"] = list(self._options.projects)
        choices |= {"progress": list(get_args(Verbosity)), "language": []}
        return choices | ({"follow_ups": list(get_args(FollowUps))} if self._host.steers else {})

    def current(self) -> dict[str, str]:
        opened = "" if self.workdir in self.configured_folders else str(self.workdir)
        values = {"model": self.model, "project": opened or self._set("project")}
        values |= {
            "progress": self.progress,
            "language": locale_of(self._store, self._options),
            "follow_ups": self.follow_ups,
        }
        return {name: values[name] for name in self.choices()}

    def change(self, changes: Mapping[str, str]) -> None:
        """Make all of the changes or none."""
        checked = {name: self._checked(name, value.strip()) for name, value in changes.items()}
        if checked.get("model", self._saved.model) != self._saved.model:
            checked["effort"] = ""  # Another model has other efforts.
        if "project" in checked:
            checked["folder"] = ""
        self._save(**checked)

    def choose_model(self, model: str, effort: str) -> None:
        """Take a model from the host's own list. Empty means the default."""
        self._failures = 0
        self._save(model=model, effort=effort)

    def host_picked(self, model: str) -> None:
        self._save(usual_model=model)

    def model_worked(self, model: str) -> None:
        self._failures = 0
        if model and model == self._set("model"):
            self._save(proven_model=model)

    def model_failed(self, model: str) -> bool:
        """Give up a model that does not answer: without one, no message could change it back."""
        if not model or model != self._set("model"):
            return False
        self._failures += 1
        if model == self._saved.proven_model and self._failures < _TRIES_OF_A_PROVEN_MODEL:
            return False
        self._failures = 0
        self._save(model="")
        return True

    def help_lines(self, phrases: Phrasebook) -> list[str]:
        lines = []
        for name, values in () if self._host.hides_tools else self.choices().items():
            listed = ", ".join(values)
            if len(listed) > _PROJECTS_SHOWN:
                listed = listed[:_PROJECTS_SHOWN].rpartition(", ")[0] + ", …"
            lines.append(phrases.say(f"setting.{name}") + (f" ({listed})" if listed else ""))
        return lines

    def steering_hint(self, phrases: Phrasebook) -> str:
        """How to correct a running turn, if the host allows it."""
        return phrases.say(f"steering.{self.follow_ups}") if self._host.steers else ""

    def status_lines(self, phrases: Phrasebook, session: Session, *, allows_all: bool) -> list[str]:
        lines = [
            f"{phrases.say(f'setting.{name}').capitalize()}: {value}"
            for name in ("progress", "language", "follow_ups")
            if (value := self._set(name))
        ]
        permissions = self.permissions_line(phrases, session, self.place, allows_all=allows_all)
        return [*permissions.splitlines(), *lines]

    @property
    def _host(self) -> Host:
        return self.hosts.current

    @property
    def _opened(self) -> tuple[str, ...]:
        """Without `/cd` there would be no way out of them."""
        return self._store.opened.value if self.has_host_commands else ()

    @property
    def _saved(self) -> Settings:
        saved, host = self._store.settings.value, self._host.name
        if saved.model_host == host:
            return saved
        return replace(saved, model_host=host, model="", effort="", usual_model="", proven_model="")

    def _save(self, **changes: str) -> None:
        if (changed := replace(self._saved, **changes)) != self._saved:
            self._store.settings.set(changed)

    def _set(self, name: str) -> str:
        """A saved value, unless the host or the config has since ruled it out."""
        value: str = getattr(self._saved, name)
        if name == "model":  # `/model` needs no tools.
            return value if self._host.takes_model else ""
        allowed = self.choices().get(name) if value else None
        return value if allowed is not None and (not allowed or value in allowed) else ""

    def _checked(self, name: str, value: str) -> str:
        choices = self.choices()
        if name not in choices:
            raise ToolError(f"{name} cannot be changed from chat. These can: {', '.join(choices)}.")
        for choice in choices[name]:
            if choice.casefold() == value.casefold():
                return choice
        if value.casefold() == DEFAULT:
            return ""
        if choices[name]:
            raise ToolError(f"{name} must be one of: {', '.join([*choices[name], DEFAULT])}.")
        if name == "language" and not LANGUAGE_TAG.fullmatch(value):
            raise ToolError("language must be a tag such as es or zh-TW.")
        if name == "model" and not MODEL_NAME.fullmatch(value):
            raise ToolError("model must be a model's name, without spaces.")
        return value
