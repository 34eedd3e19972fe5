"""What an ACP agent's tool call would do. This reads files, so call it in a thread."""

import shlex
import textwrap
from dataclasses import replace
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.showing import as_edit, as_fields, as_rewrite, short_path
from clawhold.lenient import Json, as_list, as_object, as_objects, as_text


def describe(call: Json, workdir: Path) -> Action:
    description = as_text(as_object(call.get("raw_input")).get("description"))
    return replace(_action(call, workdir), description=description)


def _action(call: Json, workdir: Path) -> Action:
    kind, given = call.get("kind"), as_object(call.get("raw_input"))
    content = as_objects(call.get("content"))
    fields = as_fields(as_text(call.get("title")), given)
    if kind == "execute" and (command := _command(given)):
        folder = workdir / as_text(given.get("workdir") or given.get("cwd"))
        return Action("run", command, folder=folder)
    if kind == "switch_mode":
        texts = (as_text(as_object(part.get("content")).get("text")) for part in content)
        return Action("plan", as_text(given.get("plan")) or "\n\n".join(texts).strip() or fields)
    diffs = [part for part in content if part.get("type") == "diff"]
    # OpenCode lists the files of a patch here, and where one moves to nowhere else.
    patched = as_objects(given.get("files"))
    names = [part["path"] for part in (*diffs, *as_objects(call.get("locations")))]
    names += [as_text(file.get(key)) for file in patched for key in ("filePath", "movePath")]
    paths = list(dict.fromkeys(workdir / name for name in names if name))
    if diffs or (kind == "edit" and paths):
        shown = {workdir / part["path"] for part in diffs}
        lines = [_diff(part, given, workdir) for part in diffs]
        lines += [short_path(path, workdir) for path in paths if path not in shown]
        if not diffs:
            lines.append(textwrap.indent(fields, " "))
        # Only of an edit is it known that it touches nothing but the files that it names.
        return Action("change", "\n".join(lines), paths=paths if kind == "edit" else ())
    if kind in ("read", "search", "think"):
        # Agents read unasked, so one that asks was told to.
        return Action("read", fields, paths=paths, must_ask=True)
    return Action("use", fields)


def _command(given: Json) -> str:
    command = given.get("command")
    return as_text(command) or shlex.join(map(str, as_list(command)))


def _diff(part: Json, given: Json, workdir: Path) -> str:
    file, title = workdir / part["path"], short_path(part["path"], workdir)
    if part["old_text"]:
        everywhere = bool(given.get("replaceAll") or given.get("replace_all"))
        return as_edit(title, file, part["old_text"], part["new_text"], everywhere=everywhere)
    return as_rewrite(title, file, part["new_text"])
