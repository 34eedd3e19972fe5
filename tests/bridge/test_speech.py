"""What the model says on its way: it arrives once and in order, and the chat stays quiet."""

import asyncio

import pytest

from clawhold import HostError, Said, ToolEnded, ToolStarted
from clawhold.protocol.outgoing import units
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet

FINDING = "The cache is keyed by name.\nTwo users with one name share their orders."


async def replies(rig, *events, answer, chat=None):
    """Play a turn, and return all that it sent."""
    hub, before = rig.hub, len(rig.hub.sent)
    played = await rig.begin("work", chat=chat)
    for event in events:
        played.emit(event)
    played.emit(answer) if isinstance(answer, Exception) else played.answer(answer)
    (await rig.begin("next", chat=chat)).answer("the next turn")
    await hub.until(lambda: hub.sent[before:] and hub.sent[-1].text == "the next turn")
    return [sent.text for sent in hub.sent[before:-1]]


async def test_a_finding_is_sent_when_it_is_known(rig, hub, puppet):
    played = await rig.begin("work")
    played.emit(Said(FINDING))
    assert (await hub.reply()).text == FINDING
    played.answer("Noted.")
    assert (await hub.reply()).text == "Noted."


@pytest.mark.parametrize(
    ("events", "answer", "expected"),
    [
        ([Said(f"Step {n}.") for n in range(12)], "All tests pass.", ["All tests pass."]),
        ([Said("The key is wrong.")], "Noted.", ["The key is wrong.\n\nNoted."]),
        ([Said("The key is wrong.")], "", ["The key is wrong."]),
        ([Said("是缓存的键写错了。")], "Noted it, too.", ["是缓存的键写错了。\n\nNoted it, too."]),
        ([Said("42", "answer")], "That is what it came to.", ["42", "That is what it came to."]),
        ([Said(FINDING)], FINDING, [FINDING]),
        ([Said(FINDING)], "", [FINDING]),
        ([Said(FINDING)], "NO_REPLY", [FINDING]),
        ([Said("NO_REPLY"), Said(" \n")], "done", ["done"]),
        ([Said(f"{FINDING}\nNO_REPLY")], "Done. <clawchat:no-reply/>", [FINDING, "Done."]),
        ([Said("The key is wrong. NO_REPLY")], "", ["The key is wrong."]),
    ],
)
async def test_nothing_is_lost_or_repeated(rig, puppet, events, answer, expected):
    assert await replies(rig, *events, answer=answer) == expected


async def test_with_progress_off_text_is_gathered_but_an_urgent_message_is_not(rig):
    await rig.start(progress="off")
    assert await replies(rig, Said(FINDING), answer="Noted.") == [f"{FINDING}\n\nNoted."]
    events = Said(FINDING), Said("The disk is full.", "message")
    assert await replies(rig, *events, answer="Noted.") == [
        f"{FINDING}\n\nThe disk is full.",
        "Noted.",
    ]


async def test_a_guest_gets_one_message_and_none_from_a_turn_that_chose_silence(rig, hub):
    await rig.start(friends=True)
    sam = hub.add_friend("Sam")
    assert await replies(rig, Said(FINDING), answer="So.", chat=sam) == [f"{FINDING}\n\nSo."]
    assert await replies(rig, Said(FINDING), answer="NO_REPLY", chat=sam) == []
    assert await replies(rig, answer="Not for me. <clawchat:no-reply/>", chat=sam) == []
    assert await replies(rig, answer="Bye!\n\n`NO_REPLY`", chat=sam) == ["Bye!"]


async def test_what_was_held_back_comes_before_a_failure(rig):
    await rig.start(progress="off")
    finding, failure = await replies(rig, Said(FINDING), answer=HostError("overloaded"))
    assert (finding, "overloaded" in failure) == (FINDING, True)


async def test_narration_feeds_the_progress_line_which_says_once_how_to_steer(rig, hub):
    rig.tune(first_progress=0.05)
    await rig.start(Puppet(steers=True))
    (await rig.begin("work")).emit(Said("Now the tests."))
    await hub.until(lambda: "Now the tests." in hub.sent[-1].text and len(hub.sent) > 2)
    assert {sent.mode for sent in hub.sent[1:]} == {"thinking"}
    assert ["quote" in sent.text for sent in hub.sent[1:3]] == [True, False]


@pytest.mark.parametrize("progress", ["brief", "off"])
async def test_t3_what_a_stopped_turn_said_is_never_sent_later(rig, hub, progress):
    await rig.start(progress=progress)
    played = await rig.begin("work")
    if progress == "brief":
        hub.switches.send_errors.append({"code": "send_rate_limited", "retry_after_ms": 600_000})
    played.emit(Said(FINDING))
    await eventually(lambda: played.moves.empty() and not hub.switches.send_errors)
    assert await hub.ask("/stop") == "Stopped."
    await rig.restart()
    await rig.assert_quiet()


async def test_a_finding_outlasts_an_outage_and_a_restart(rig, hub, puppet):
    played = await rig.begin("work")
    hub.go_silent()
    played.emit(Said(FINDING))
    await eventually(lambda: rig.rows("SELECT * FROM outbox"))
    await rig.restart()
    assert (await hub.reply()).text == FINDING
    assert "was interrupted" in (await hub.reply()).text


async def test_an_open_tool_call_is_not_silence(rig, hub):
    rig.tune(silence=0.3, typing_every=0.1)
    await rig.start(Puppet(streams=True))
    played = await rig.begin("work")
    played.emit(ToolStarted("build"))
    await hub.until(lambda: sum(frame["event"] == "typing.update" for frame in hub.frames) > 8)
    assert not played.was_cancelled.is_set()
    played.emit(ToolEnded("build"))
    assert "was silent" in (await hub.reply()).text


def paragraphs(count):
    return [f"{number} " + "word " * 599 + "end" for number in range(count)]


async def test_five_messages_come_as_they_are(rig, puppet):
    assert await replies(rig, answer="\n\n".join(paragraphs(5))) == paragraphs(5)


@pytest.mark.parametrize("count", [6, 30])
async def test_a_longer_reply_is_its_beginning_and_the_whole_as_a_file(rig, hub, puppet, count):
    (await rig.begin("hi")).answer(whole := "\n\n".join(paragraphs(count)))
    assert (await hub.reply()).text == paragraphs(1)[0]
    assert hub.media[(await hub.reply()).fragments[0]["url"]].decode() == whole
    await rig.assert_quiet()


async def test_a_reply_whose_file_is_not_uploaded_yet_outlasts_a_restart(rig, hub, puppet):
    played = await rig.begin("hi")
    hub.switches.rest_gate = asyncio.Event()
    played.answer(whole := "\n\n".join(paragraphs(6)))
    await hub.reply()
    await rig.stop()
    hub.switches.rest_gate.set()
    await rig.start()
    assert hub.media[(await hub.reply()).fragments[0]["url"]].decode() == whole
    await rig.assert_quiet()


async def test_where_the_file_is_refused_the_reply_comes_in_order_and_is_cut(rig, hub, puppet):
    hub.switches.upload_errors.append(41501)
    parts = await replies(rig, answer="\n\n".join(paragraphs(30)))
    assert parts[:19] == paragraphs(19)
    assert "the rest was cut" in parts[19]
    assert (len(parts), max(map(units, parts)) <= 4000) == (20, True)
