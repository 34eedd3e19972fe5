"""Seeded searches over the readers of frames, host output and answers, against plain models."""

import asyncio
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clawhold import lenient, piecewise
from clawhold.bridge.asking.answers import Picked, Yes, read_choice, read_verdict
from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.asking import Choice
from clawhold.protocol import frames, outgoing
from clawhold.protocol.messages import Dropped, Me, Message, filter_frame

seeded = settings(derandomize=True, deadline=None, database=None)
awkward = st.sampled_from([*'"\\,:[]{} \nuaé漢😀\ufffd', "\ud83d", "\\ud83d"])
texts = st.builds(
    lambda unit, times: "".join(unit) * times,
    st.lists(awkward, max_size=6),
    st.sampled_from([1, 700]),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)
PADDING = b" " * 2**15
ME = Me("me", "owner", "chat")


def read_in_pieces(data):
    return asyncio.run(piecewise.read_line(data + PADDING))


def mended(value):
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))


def frame_with(content):
    payload = {"message": content, "message_id": "id"}
    ids = {"chat_id": "chat", "sender": {"id": "owner"}, "dseq": 7}
    return json.dumps({"version": "2", "payload": payload, "event": "message.send", **ids}).encode()


@seeded
@given(values, st.booleans())
def test_both_readers_agree_with_the_standard_one(value, as_ascii):
    expected = {"x": mended(value)}
    data = json.dumps({"x": value} if as_ascii else expected, ensure_ascii=as_ascii).encode()
    assert lenient.read_object(data) == expected
    assert read_in_pieces(data) == (expected, False)


@seeded
@given(values, st.integers(0, 99), st.binary(max_size=3))
def test_a_damaged_line_raises_nothing_and_half_a_line_is_empty(value, where, damage):
    data = json.dumps({"x": value}).encode()
    half = data[: where % len(data)]
    assert read_in_pieces(half).fields == lenient.read_object(half) == {}
    damaged = half + damage + data[len(half) :]
    for fields in (read_in_pieces(damaged).fields, lenient.read_object(damaged)):
        json.dumps(fields, ensure_ascii=False).encode()  # It can be stored and sent.


@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"a":', "}"), ('[{"a":[', "]}]")])
def test_what_is_nested_too_deep_costs_only_itself(opener, closer):
    data = f'{{"x": {opener * 3000}1{closer * 3000}, "y": 2}}'.encode()
    assert lenient.read_object(data)["y"] == 2
    assert read_in_pieces(data).fields == lenient.read_object(data)


def test_a_line_that_is_cut_says_so_and_keeps_its_outer_fields():
    for bulk in ([[]] * piecewise.MOST_VALUES, "x" * (piecewise.LONGEST_STRING + 2**17)):
        fields, is_cut = read_in_pieces(json.dumps({"bulk": bulk, "type": "user"}).encode())
        assert is_cut
        assert fields["type"] == "user"
        assert 0 < len(fields["bulk"]) < len(bulk)


def test_a_text_that_no_reply_could_hold_is_cut_unless_it_is_in_a_request():
    said = {"text": "x" * 2 * piecewise.LONGEST_TEXT}
    fields, is_cut = read_in_pieces(json.dumps({"message": said}).encode())
    assert is_cut
    assert outgoing.LONGEST_TEXT < len(fields["message"]["text"]) < len(said["text"])
    for request in ({"request": said}, {"id": 1, "params": said}):
        assert read_in_pieces(json.dumps(request).encode()) == (request, False)


@seeded
@given(st.lists(awkward, min_size=1, max_size=4).map("".join))
def test_marks_inside_a_text_do_not_make_a_frame_crowded(unit):
    text = f"a{unit * frames.MOST_VALUES}z"
    frame = frames.read_frame(frame_with({"body": {"fragments": [frames.text_fragment(text)]}}))
    assert filter_frame(frame, ME).text == mended(text)


@pytest.mark.parametrize("item", [[], 0, "\ud83d", frames.text_fragment('"')])
def test_a_crowded_frame_keeps_what_is_needed_to_refuse_it(item):
    frame = frames.read_frame(frame_with({"body": {"fragments": [item] * frames.MOST_VALUES}}))
    assert (frame.is_crowded, frame.dseq) == (True, 7)
    assert filter_frame(frame, ME) == Message("id", "chat", "owner", ())


@seeded
@given(values, values)
def test_any_content_is_a_message_or_is_dropped(fragment, context):
    frame = frames.read_frame(frame_with({"body": {"fragments": [fragment]}, "context": context}))
    assert isinstance(filter_frame(frame, ME), Message | Dropped)


@seeded
@given(
    st.lists(st.sampled_from([*"12,、 .()`/", "yes", "no", " and ", "Tea", "\ufdfa"]), max_size=5)
)
def test_a_long_answer_never_approves_and_picks_only_what_is_offered(unit):
    text, phrases = "".join(unit) * 1001, Phrasebook()
    assert not isinstance(read_verdict(text, phrases), Yes)
    answer = read_choice(text, Choice("Which?", [("Tea", ""), ("Milk", "")], many=True), phrases)
    assert not isinstance(answer, Picked) or set(answer.labels) <= {"Tea", "Milk"}
