"""What one of Claude Code's tool calls would do. This reads files, so call it in a thread."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.policy import real_path
from clawhold.hosts.showing import as_diff, as_edit, as_fields, as_rewrite, short_path, text_of
from clawhold.lenient import Json, as_list, as_object, as_objects, as_text, read_object

READING_TOOLS = ("Read", "Glob", "Grep")
FILE_TOOLS = ("Read", "Write", "Edit", "NotebookEdit")
_ORDINARY_REASONS = (None, "mode", "workingDir")
"""Any other reason to ask is a rule or a hook of the owner's, or one of the host's own checks."""
_ORDINARY_FOR_A_COMMAND = (*_ORDINARY_REASONS, "other", "subcommandResults", "sandboxOverride")
"""A rule that matched one part of a command can hide behind these."""


def describe(request: Json, folder: Path, workdir: Path, ask_rules: Sequence[str] = ()) -> Action:
    """`folder` is where the call runs, which an earlier `cd` may have changed."""
    tool, given = as_text(request.get("tool_name")), as_object(request.get("input"))
    action = _known_call(tool, given, folder, workdir) or Action(
        "read" if tool in READING_TOOLS else "use", as_fields(tool, given)
    )
    ordinary: Sequence[str | None] = _ORDINARY_REASONS
    if action.kind == "run" and not any(_may_match(rule, action.detail) for rule in ask_rules):
        ordinary = _ORDINARY_FOR_A_COMMAND
    has_own_reason = request.get("decision_reason_type") not in ordinary
    return replace(
        action,
        must_ask=has_own_reason or bool(request.get("matched_ask_rule")),
        description=as_text(given.get("description")),
    )


def _may_match(rule: str, command: str) -> bool:
    """Whether all words of a rule such as `Bash(git push:*)` are somewhere in a command."""
    tool, _, pattern = rule.partition("(")
    unquoted = re.sub(r"""["'\\]""", "", command)
    return tool == "Bash" and all(word in unquoted for word in re.findall(r"\w+", pattern))


def _known_call(tool: str, given: Json, folder: Path, workdir: Path) -> Action | None:
    if tool == "ExitPlanMode":
        return Action("plan", as_text(given.get("plan")))
    if tool == "Bash" and (command := as_text(given.get("command"))):
        leaves = given.get("dangerouslyDisableSandbox")
        return Action("run", command, folder=folder, sandbox="outside" if leaves else "none")
    name = as_text(given.get("notebook_path" if tool == "NotebookEdit" else "file_path"))
    if tool not in FILE_TOOLS or not (file := _file_named(name, folder)):
        return None
    title = short_path(file, workdir)
    if tool == "Read":
        return Action("read", title, paths=[file])
    diff = _diff(tool, given, title, file)
    return Action("change", diff, paths=[file]) if diff else None


def _file_named(name: str, folder: Path) -> Path | None:
    """None if the name can be read in two ways, as with `..` after a link."""
    if not name or "\0" in name or name != name.strip():
        return None
    file = folder / os.path.expanduser(name)
    return file if real_path(file) == real_path(Path(os.path.normpath(file))) else None


def _diff(tool: str, given: Json, title: str, file: Path) -> str | None:
    match tool, given:
        case "Write", {"content": str(content)}:
            return as_rewrite(title, file, content)
        case "Edit", {"old_string": str(old), "new_string": str(new)}:
            if old and not new and not old.endswith("\n") and f"{old}\n" in (text_of(file) or ""):
                old += "\n"  # Claude Code deletes the line end with the text.
            return as_edit(title, file, old, new, everywhere=bool(given.get("replace_all")))
        case "NotebookEdit", {"new_source": str(source)}:
            cell, mode = as_text(given.get("cell_id")), given.get("edit_mode") or "replace"
            old = "" if mode == "insert" else _cell_source(file, cell)
            title = f"{title} ({mode}, cell {cell!r})"
            return as_diff(title, old, "" if mode == "delete" else source)
    return None


def _cell_source(notebook: Path, cell_id: str) -> str:
    cells = as_objects(read_object(text_of(notebook) or "").get("cells"))
    by_id = {f"cell-{number}": cell for number, cell in enumerate(cells)}
    by_id |= {as_text(cell.get("id")): cell for cell in cells}
    source = by_id.get(cell_id, {}).get("source")
    return as_text(source) or "".join(map(as_text, as_list(source)))
