"""What an ACP agent's tool call would do. This reads files, so call it in a thread."""

import shlex
import textwrap
from dataclasses import replace
from pathlib import Path

from clawhold.hosts.asking import Action
from clawhold.hosts.showing import as_edit, as_fields, as_rewrite, short_path
from clawhold.lenient import Json, as_list, as_object, as_objects, as_text, read_object

_FOLDER_KEYS = ("workdir", "cwd", "directory")


def describe(call: Json, workdir: Path) -> Action:
    description = as_text(as_object(call.get("rawInput")).get("description"))
    return replace(_action(call, workdir), description=description)


def _action(call: Json, workdir: Path) -> Action:
    kind, given = call.get("kind"), as_object(call.get("rawInput"))
    content = as_objects(call.get("content"))
    fields = as_fields(as_text(call.get("title")), given)
    if kind == "execute":
        command, folder = command_of(call), _folder_of(given)
        if command and folder:
            return Action("run", command, folder=workdir / folder)
        if command or not given:  # Gemini CLI gives the command as the title, and nothing else.
            return Action("run", command or as_text(call.get("title")), is_folder_known=False)
    if kind == "switch_mode":
        texts = (as_text(as_object(part.get("content")).get("text")) for part in content)
        return Action("plan", as_text(given.get("plan")) or "\n\n".join(texts).strip() or fields)
    diffs, paths = _diffs_of(call), paths_of(call, workdir)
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
        if not given:
            fields = "\n".join([as_text(call.get("title")), *map(str, paths)])
        return Action("read", fields, paths=paths, must_ask=True)
    return Action("use", fields)


def command_of(call: Json) -> str:
    command = as_object(call.get("rawInput")).get("command")
    return as_text(command) or shlex.join(map(str, as_list(command)))


def paths_of(call: Json, workdir: Path) -> list[Path]:
    # OpenCode lists the files of a patch here, and where one moves to nowhere else.
    patched = as_objects(as_object(call.get("rawInput")).get("files"))
    names = [
        as_text(part.get("path")) for part in (*_diffs_of(call), *as_objects(call.get("locations")))
    ]
    names += [as_text(file.get(key)) for file in patched for key in ("filePath", "movePath")]
    return list(dict.fromkeys(workdir / name for name in names if name))


def merged(call: Json, update: Json) -> Json:
    """A tool call after an update, which only says what has changed."""
    result = call | {key: value for key, value in update.items() if value}
    result["toolCallId"] = as_text(update.get("toolCallId"))
    # OpenCode names the folder as it announces a command, and leaves it out as it asks.
    folder, given = _folder_of(as_object(call.get("rawInput"))), as_object(result.get("rawInput"))
    if folder and not _folder_of(given) and command_of(call) == command_of(result) != "":
        result["rawInput"] = given | {"cwd": folder}
    return result


def unwrapped(request: Json) -> Json:
    """The tool call that a request is about. Pi's add-on can only send it as a message."""
    given = as_object(request.get("rawInput"))
    if given.get("method") != "confirm" or given.get("title") != "clawhold":
        return request
    call = read_object(as_text(given.get("message")).encode())
    return call if as_text(call.get("toolCallId")) else request


def lacks_folder(call: Json) -> bool:
    return bool(command_of(call)) and not _folder_of(as_object(call.get("rawInput")))


def _folder_of(given: Json) -> str:
    return next(filter(None, (as_text(given.get(key)) for key in _FOLDER_KEYS)), "")


def _diffs_of(call: Json) -> list[Json]:
    parts = as_objects(call.get("content"))
    return [part for part in parts if part.get("type") == "diff" and as_text(part.get("path"))]


def _diff(part: Json, given: Json, workdir: Path) -> str:
    file, title = workdir / part["path"], short_path(part["path"], workdir)
    old, new = as_text(part.get("oldText")), as_text(part.get("newText"))
    if old:
        everywhere = bool(given.get("replaceAll") or given.get("replace_all"))
        return as_edit(title, file, old, new, everywhere=everywhere)
    return as_rewrite(title, file, new)
