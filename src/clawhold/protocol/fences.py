"""Finding the fenced code blocks and list items in a piece of Markdown, in bounded time."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

_FIRST_EFFORT = 1000
_FURTHER_EFFORT = 50
"""In lines and marks of lists or quotes, each of which takes the parser about 10 µs."""
_MARGIN = re.compile(r"^[-+*>.)\d \t]+", re.MULTILINE)
_FENCE_LINE = re.compile(r"(?:[> \t]|(?:[-+*]|\d{1,9}[.)]) )*+(`{3,}+(?!.*`)|~{3,})(.*)")


class Fence(NamedTuple):
    """A fenced code block, by its lines. `body_end` and `end` are the lines that follow."""

    first: int
    body_end: int
    end: int
    markup: str
    info: str


class Structure(NamedTuple):
    """What was found in one piece."""

    fences: Sequence[Fence] = ()
    tokens: Sequence["Token"] = ()

    def is_in_list_item(self, line: int) -> bool:
        around = {each.type for each in self.tokens if each.map and line in range(*each.map)}
        return "list_item_open" in around and "code_block" not in around


class Surveyor:
    """Reads the pieces of one text: with a parser while that is cheap, and else by fences alone."""

    def __init__(self) -> None:
        self._effort_left = _FIRST_EFFORT

    def survey(self, text: str) -> Structure:
        self._effort_left += _FURTHER_EFFORT
        if not any(mark in text for mark in ("```", "~~~", "    ", "\t")):
            return Structure()
        margins = "".join(_MARGIN.findall(text))
        effort = text.count("\n") + sum(map(margins.count, "-+*>.)"))
        if effort > self._effort_left:
            return Structure(list(_scanned(text)))
        self._effort_left -= effort
        tokens = _parser().parse(text + "\n")
        return Structure(list(_parsed(tokens)), tokens)


def _parsed(tokens: Sequence["Token"]) -> Iterator[Fence]:
    for token in tokens:
        if token.type == "fence" and token.map:
            first, end = token.map
            yield Fence(first, first + 1 + token.content.count("\n"), end, token.markup, token.info)


def _scanned(text: str) -> Iterator[Fence]:
    """Unlike the parser, this misses that a block also ends with the list or quote around it."""
    lines = text.split("\n")
    first, markup, info = 0, "", ""
    for number, line in enumerate(lines):
        if ("```" in line or "~~~" in line) and (found := _FENCE_LINE.match(line)):
            if not markup:
                first, markup, info = number, found[1], found[2]
            elif found[1].startswith(markup) and not found[2].strip():
                yield Fence(first, number, number + 1, markup, info)
                markup = ""
    if markup:
        yield Fence(first, len(lines), len(lines), markup, info)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt, rules_block  # Only long replies pay for the parser.

    def quote(state: "StateBlock", first: int, end: int, silent: bool) -> bool:
        """Show the rule only its marked lines, or each quote is searched to the end of the text."""
        last = first
        while last < end and state.src.startswith(">", state.bMarks[last] + state.tShift[last]):
            last += 1
            if silent:
                break
        return last > first and rules_block.blockquote(state, first, last, silent)

    parser = MarkdownIt().disable(["inline", "reference", "lheading", "html_block"])
    parser.block.ruler.at("blockquote", quote, {"alt": ["paragraph", "blockquote", "list"]})
    return parser
