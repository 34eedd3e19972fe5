"""Recognition as a pure function."""

import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from clawhold import Command, Me, Message, Verdict, recognise
from clawhold.protocol.messages import Attachment, Mention, Text

ME = Me(user_id="usr_me", owner_id="usr_owner", owner_chat="cnv_owner", name="Claw Bot")
WORDS = {word: command for command in Command for word in command.words}
SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]

words = st.sampled_from(sorted(WORDS))
space = st.text(SPACES, max_size=3)
gap = st.text(SPACES, min_size=1, max_size=3)
ink = st.text(min_size=1).filter(lambda text: text.strip())
mention = st.one_of(
    st.builds(lambda display: [Mention("usr_x", display)], st.text()),
    st.builds(
        lambda name, after: [Text(f"@{name}{after}")], st.from_regex(r"\w+", fullmatch=True), gap
    ),
)


def owners(*parts, **fields):
    fields = {"chat_id": ME.owner_chat, "sender_id": ME.owner_id, **fields}
    parts = tuple(Text(part) if isinstance(part, str) else part for part in parts)
    return Message(id="msg-1", parts=parts, **fields)


@given(words, st.lists(mention, max_size=3), space, space, st.data())
def test_r2_r3_a_command_survives_any_mentions_space_and_case(word, mentions, before, after, data):
    cased = "".join(data.draw(st.sampled_from([c, c.upper()])) for c in word)
    leading = [part for parts in mentions for part in parts]
    assert recognise(owners(before, *leading, before, cased, after), ME) is WORDS[word]


@given(words, gap, ink)
def test_r4_any_argument_makes_it_ordinary(word, between, argument):
    assert recognise(owners(word + between + argument), ME) is Verdict.ORDINARY


@given(words, ink)
def test_r5_a_longer_word_or_a_prefix_is_ordinary(word, extra):
    assert recognise(owners(word + extra), ME) is Verdict.ORDINARY
    assume(not extra.strip().startswith("@"))
    assert recognise(owners(f"{extra} {word}"), ME) is Verdict.ORDINARY


@given(words, st.booleans(), st.sampled_from([ME.owner_chat, "cnv_other"]))
def test_r1_no_one_else_commands_anywhere(word, in_group, chat_id):
    message = owners(word, sender_id="usr_friend", in_group=in_group, chat_id=chat_id)
    assert recognise(message, ME) is Verdict.ORDINARY


@given(words, st.lists(st.sampled_from(["usr_me", "all", "usr_other"]), max_size=3))
def test_g1_g2_g3_in_a_group_only_new_for_us_or_nobody_counts(word, ids):
    parts = [Mention(user_id, "Some Name") for user_id in ids]
    message = owners(*parts, word, in_group=True, chat_id="cnv_group", mentions=tuple(ids))
    is_obeyed = word in ("/new", "/reset") and set(ids) != {"usr_other"}
    assert recognise(message, ME) is (Command.NEW if is_obeyed else Verdict.IGNORE)


def test_g3_a_typed_name_is_ours_only_if_it_is_our_whole_name():
    texts = ("@claw bot /new", "@Other @Claw Bot /new", "@Claw /new", "@ClawBot /new")
    verdicts = [recognise(owners(text, in_group=True, chat_id="cnv_g"), ME) for text in texts]
    assert verdicts == [Command.NEW, Command.NEW, Verdict.IGNORE, Verdict.IGNORE]


@pytest.mark.parametrize("name", ["Claw", "Claw Bot", "小爪", "C++ (beta)", "a/b"])
@pytest.mark.parametrize("form", ["@{}{}", "@Other @{}{}", "@{}@Other {}"])
@pytest.mark.parametrize("word", WORDS)
def test_r2_our_own_name_needs_no_space_after_it(name, form, word):
    me = Me(ME.user_id, ME.owner_id, ME.owner_chat, name)
    assert recognise(owners(form.format(name, word)), me) is WORDS[word]
    assert recognise(owners(f"@{name}s{word}"), me) is Verdict.ORDINARY


@pytest.mark.parametrize("word", WORDS)
def test_r4_an_attachment_is_an_argument_except_to_stop(word):
    files = (Attachment("image", "https://example.org/a.png"),)
    expected = Command.STOP if word == "/stop" else Verdict.ORDINARY
    assert recognise(owners(word, attachments=files), ME) is expected
    assert recognise(owners(f"{word} this", attachments=files), ME) is Verdict.ORDINARY


OTHER, US = Mention("usr_other", "Some One"), Mention(ME.user_id, ME.name)


@pytest.mark.parametrize("word", ["/new", "/RESET"])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [" @Other"], Verdict.IGNORE),
        ([], [" ", OTHER, " "], Verdict.IGNORE),
        ([], [OTHER, " @Third"], Verdict.IGNORE),
        ([OTHER], ["\n@Third @Fourth"], Verdict.IGNORE),
        ([], [" ", OTHER, " is a command"], Verdict.ORDINARY),
        ([], [" plans, ", OTHER], Verdict.ORDINARY),
        ([], [" ", US], Verdict.ORDINARY),
        ([], [" @Other @Claw Bot"], Verdict.ORDINARY),
        ([US], [" ", OTHER], Verdict.ORDINARY),
    ],
)
def test_g3_a_new_for_others_is_dropped_wherever_they_are_named(word, before, after, expected):
    parts = [*before, word, *after]
    ids = tuple(part.user_id for part in parts if isinstance(part, Mention))
    assert recognise(owners(*parts, in_group=True, chat_id="cnv_g", mentions=ids), ME) is expected
    assert recognise(owners(*parts, mentions=ids), ME) is Verdict.ORDINARY
