"""Reading a shell command whose words are all known before it runs. No I/O.

A parser and a shell can disagree, so this names what is understood and gives up on all else. It
also checks the text of each word, and what stands between two words.
"""

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST = 4000
_SEQUENCES = ("program", "list", "pipeline", "redirected_statement")
_JOINTS = ("&&", "||", ";", "|")
_BARE = re.compile(r"(?!=)([\w@%+=:,./-]+)")
_WORDS = {
    "word": _BARE,
    "number": _BARE,
    "raw_string": re.compile(r"'([^']*)'"),
    # The second form is how Claude Code writes a commit's message.
    "string": re.compile(
        r'"([^"$`\\]*)"'
        r"""|"\$\(cat <<'EOF'\n((?:(?![ \t]*EOF)[^"$`\\\n]*\n)*)EOF\n *\)\""""
    ),
}


class _NotPlainError(Exception):
    """It has an expansion, a redirection or other syntax that can change what runs."""


def plain_commands(script: str) -> list[list[str]]:
    """The words of each command in a script. There are none if any part is not plain."""
    if len(script) > _LONGEST or not re.sub("[\n\t]", "", script).isprintable():
        return []
    # These take 3 MiB, which a bridge that is never asked about a command can save.
    import tree_sitter
    import tree_sitter_bash

    source = script.strip().encode()
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    root = parser.parse(source).root_node
    if root.has_error or root.byte_range != (0, len(source)):
        return []
    try:
        return list(_commands(root, source))
    except (_NotPlainError, RecursionError):
        return []


def _commands(node: "Node", source: bytes) -> Iterator[list[str]]:
    if node.type == "command":
        yield [_word(child, source) for child in _children(node, source, gap=rb"[ \t]+")]
    elif node.type in _SEQUENCES:
        gap = rb"[ \t]+" if node.type == "redirected_statement" else rb"[ \t\n]*"
        for child in _children(node, source, gap):
            yield from _commands(child, source)
    elif node.type not in _JOINTS and (node.type, node.text) != ("file_redirect", b"2>&1"):
        raise _NotPlainError


def _word(node: "Node", source: bytes) -> str:
    if node.type in ("command_name", "concatenation"):
        return "".join(_word(child, source) for child in _children(node, source, gap=b""))
    text = source[node.start_byte : node.end_byte].decode()
    if node.type not in _WORDS or not (found := _WORDS[node.type].fullmatch(text)):
        raise _NotPlainError
    return "".join(found.groups(""))


def _children(node: "Node", source: bytes, gap: bytes) -> list["Node"]:
    """They must make up all of the node, with only `gap` between them."""
    children = node.children
    between = (source[a.end_byte : b.start_byte] for a, b in itertools.pairwise(children))
    is_whole = children and (children[0].start_byte, children[-1].end_byte) == node.byte_range
    if not (is_whole and all(re.fullmatch(gap, each) for each in between)):
        raise _NotPlainError
    return children
