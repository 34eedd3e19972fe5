"""The beginnings of commands that the owner can allow for good, and what may follow each.

Programs and options are both listed by what is allowed: git alone takes `--force` as `-f`, `-uf`,
`--forc` and `+main`. Whatever the table misses costs a question.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clawhold.bridge.asking import checkout
from clawhold.bridge.asking.shell import plain_commands
from clawhold.hosts.asking import Action
from clawhold.hosts.policy import real_path

_NAME = r"\w[\w:.-]{0,39}"
_REF = r"\w[\w./-]*"
_PATH = r"[^-@\s][^\n]*"
_REMOTE_AND_REFS = rf"\w[\w-]*(\n{_REF})*"
_PATHS = rf"{_PATH}(\n{_PATH})*"


class _Rest(NamedTuple):
    """What may follow a rule's words. Each is a pattern."""

    switches: str = ""
    with_value: str = ""
    operands: str = ""
    """For all of them together, one on each line."""


_LOOKING = _Rest(
    r"--|-[sb]+|-\d+|--(short|branch|porcelain|stat|cached|staged|oneline|name-only)", "-n", _PATHS
)
_GIT_RULES = {
    "git (status|diff|log|show)": _LOOKING,
    "git add": _Rest("--|-[Auv]+|--all|--update", operands=_PATHS),
    "git commit": _Rest("--|-[aqs]+|--all|--quiet|--signoff", "-[aqs]*m|--message", _PATHS),
    "git push": _Rest("-[uqv]+|--set-upstream|--quiet", operands=_REMOTE_AND_REFS),
    "git (fetch|pull)": _Rest("-q|--quiet|--ff-only|--rebase", operands=_REMOTE_AND_REFS),
    "git switch": _Rest("-q|-c|--create", operands=rf"{_REF}(\n{_REF})?"),
    "git checkout -b": _Rest("-q", operands=rf"{_REF}(\n{_REF})?"),
    "gh pr create": _Rest("-[df]|--draft|--fill", "-[tbB]|--title|--body|--base"),
    "gh (pr|issue|run) (list|view|status|checks|diff)": _Rest("--comments|--log", "--json", r"\d+"),
}
_BUILD_RULES = {
    f"(npm|pnpm|yarn) (test|run {_NAME})": _Rest("--|--silent", operands=_PATHS),
    f"make {_NAME}": _Rest(r"-s|-j\d*"),
    "cargo (build|check|clippy|fmt|test)": _Rest(
        "-q|--(quiet|release|workspace|all-targets|offline|check)", "-p|--package", _NAME
    ),
    "go (build|test|vet)": _Rest("-v|-race|-short", "-run|-count", _PATHS),
    "pytest": _Rest("-[qvxs]+|--lf", "-k|-m|--tb", _PATHS),
    "ruff (check|format)": _Rest("-q|--fix|--check|--diff", operands=_PATHS),
    "mypy": _Rest("--strict", operands=_PATHS),
}
"""These run the project's own code."""
_MOST_WORDS = 3


def rules_needed(action: Action, workdir: Path, *, were_edits_seen: bool) -> list[str]:
    """One for each part of a command, or none if rules cannot cover all of it. Call in a thread.

    They hold only in the workdir itself, since a folder below it may be another repository.
    Where edits go unasked, none covers what would run the project's files outside the sandbox.
    """
    root = real_path(workdir)
    if action.must_ask or action.keeps_running or not action.is_folder_known:
        return []
    if real_path(action.folder or root) != root:
        return []
    stays = (["cd", str(root)], ["cd", str(workdir)])
    table = _GIT_RULES | _BUILD_RULES if were_edits_seen else _GIT_RULES
    commands = [words for words in plain_commands(action.detail) if words not in stays]
    rules = [_rule_for(words, table, root) for words in commands]
    if not (rules and all(rules)) or (not were_edits_seen and checkout.may_run_its_files(root)):
        return []
    return list(dict.fromkeys(rules))


def _rule_for(words: Sequence[str], table: Mapping[str, _Rest], root: Path) -> str:
    for count in range(1, _MOST_WORDS + 1):
        rule = " ".join(words[:count])
        if rule.split() == words[:count]:
            for pattern, rest in table.items():
                if re.fullmatch(pattern, rule):
                    return rule if _fits(words[count:], rest, root) else ""
    return ""


def _fits(arguments: Sequence[str], rest: _Rest, root: Path) -> bool:
    operands, left = [], iter(arguments)
    for argument in left:
        option, has_value, _ = argument.partition("=")
        if not argument.startswith("-"):
            operands.append(argument)
        elif re.fullmatch(rest.with_value, option):
            # After `--`, a program would take the value for one more operand.
            if "--" in arguments or not (has_value or next(left, "-")[:1] != "-"):
                return False
        elif not re.fullmatch(rest.switches, argument):
            return False
    if not all(each and real_path(root / each).is_relative_to(root) for each in operands):
        return False
    # Git takes any other word for a folder, and runs the hooks that it finds there.
    if (
        operands
        and rest.operands == _REMOTE_AND_REFS
        and not checkout.has_remote(root, operands[0])
    ):
        return False
    return not operands or bool(re.fullmatch(rest.operands, "\n".join(operands)))
