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
