import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from clawhold import is_silence, split_markdown
from clawhold.protocol.outgoing import code_block, units

prose = st.text(["a", "b", " ", "\n", "😀", "é", "字"], max_size=300)


def blocks(text):
    return [token for token in MarkdownIt().parse(text) if token.type == "fence"]


def ink(text):
    return "".join(text.split())


@given(prose, st.integers(40, 100))
def test_parts_fit_and_lose_nothing_but_white_space(text, limit):
    parts = list(split_markdown(text, limit))
    assert all(part.strip() and units(part) <= limit for part in parts)
    assert ink("".join(parts)) == ink(text)


@given(prose, prose, st.sampled_from(["```", "~~~~"]), st.integers(60, 120))
def test_code_stays_code_in_its_language_and_prose_stays_prose(words, code, fence, limit):
    words = words.upper()
    parts = list(split_markdown(f"{words}\n\n{fence}python\n{code}\n{fence}\n\n{words}", limit))
    fenced = [block for part in parts for block in blocks(part + "\n\nEND")]
    assert all(units(part) <= limit for part in parts)
    assert {block.info for block in fenced} == {"python"}
    assert ink("".join(block.content for block in fenced)) == ink(code)


def test_a_paragraph_break_is_preferred_and_no_emoji_is_cut():
    assert list(split_markdown("a" * 30 + "\n\nb\n" + "c" * 30, 50)) == ["a" * 30, "b\n" + "c" * 30]
    for character in ("👨‍👩‍👧", "🇯🇵", "e\u0301", "👍🏽"):
        assert not any(part.replace(character, "") for part in split_markdown(character * 50, 41))


@given(st.text(["`", "a", "\n"]))
def test_nothing_gets_out_of_a_code_block(text):
    assert [block.content for block in blocks(code_block(text))] == [text + "\n"]


def test_silence_words_count_only_as_the_whole_reply():
    assert is_silence("[silent]\n")
    assert not is_silence("The room was SILENT.")


@pytest.mark.parametrize(
    ("lead", "margin"),
    [
        ("1. Run:", "   "),
        ("1. Run:", "    "),
        ("- a\n  - b\n    - c", "      "),
        ("- a", "\t"),
        ("> Quoted:", "> "),
        ("> 1. a\n>    - b", ">      "),
    ],
)
def test_code_in_a_list_or_a_quote_is_fenced_in_every_part(lead, margin):
    code = [*(f"x{n} = {n}" for n in range(30)), "y" * 300, "| x |", "|---|", "| y |"]
    lines = ["```py", *code, "```", "", "THEN", "", "```py", *code, "```"]
    text = "\n".join([lead, *(margin + line for line in lines), "", "END"])
    for limit in range(80, 130):
        parts = list(split_markdown(text, limit))
        fenced = [block for part in parts for block in blocks(part)]
        assert all(units(part) <= limit for part in parts)
        assert all(block.info == "py" and block.content for block in fenced)
        assert ink("".join(block.content for block in fenced)) == ink("".join(code * 2))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_split_table_repeats_its_header(newline):
    header = ["| File | Lines |", "|:--|--:|"]
    rows = [f"| f{n}.py | {n} |" for n in range(40)]
    text = newline.join(["Sizes, as they were counted today:", *header, *rows, "", "Done. " * 30])
    for limit in range(60, 130):
        parts = [part.split("\n") for part in split_markdown(text, limit)]
        tables = [table for part in parts if (table := [line for line in part if "|" in line])]
        assert all(table[:2] == header and table[2:] for table in tables)
        assert [row for table in tables for row in table[2:]] == rows


pieces = ["```", "~~~", "\n", "\n", "\r", "> ", "- ", "    ", "\t", "|", "|-|\n", "Z", "\ud83d"]


@given(st.lists(st.sampled_from(pieces), min_size=50, max_size=200), st.integers(20, 80))
def test_any_markdown_comes_out_in_parts_that_fit(chosen, limit):
    parts = list(split_markdown("".join(chosen), limit))
    assert all(units(part) <= limit for part in parts)
    assert "".join(parts).count("Z") >= chosen.count("Z")


def test_the_first_parts_of_a_huge_text_come_without_reading_the_rest():
    text = ">#\r\nb\r\n" * 2**20 + "."
    next(split_markdown(text))  # The parser is imported here, and not counted.
    tracemalloc.start()
    try:
        assert next(split_markdown(text)).startswith(">#\nb\n>#")
        assert tracemalloc.get_traced_memory()[1] < len(text) / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("blank", [" ", "\n", "\r\n", " \n"])
def test_a_long_blank_stretch_makes_no_message(blank):
    parts = split_markdown(f"a{blank * 2**20}b")
    assert [part.strip() for part in parts] == ["a", "b"]


def test_code_is_still_reopened_in_a_text_with_too_much_structure_to_parse():
    text = "> - a\n" * 3000 + "\n```py\n" + "x\n" * 5000 + "```\nend"
    parts = list(split_markdown(text))
    code = [part for part in parts if "x\n" in part]
    assert len(code) > 2
    assert all(part.count("```") == 2 and "```py\n" in part for part in code)
    assert "".join(parts).count("x") == 5000
