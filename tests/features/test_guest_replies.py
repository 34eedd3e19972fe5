"""Replies in groups and to friends: mentions, quotes, and word for the owner."""

import pytest

from clawhold.features.word_for_owner import MARK
from clawhold.protocol.mentions import with_mentions
from tests.kit.puppet import Puppet

NAMES = {"me": "Claw Bot", "c": "Claw", "s": "Sam", "sl": "Sam Lee", "m": "小明", "all": "All"}
NAMES |= {"k1": "Kim", "k2": "kim", "nameless": ""}


@pytest.fixture(autouse=True)
async def host(rig):
    return await rig.start(Puppet(remembers=False), friends=True, groups=True)


def last_context(hub):
    frame = [f for f in hub.frames if f["event"] in ("message.send", "message.reply")][-1]
    return frame["event"], frame["payload"]["message"]["context"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@Sam, ask @sam lee.", "<s>, ask <sl>."),
        ("你好@小明你看呢 (@Sam好)", "你好<m>你看呢 (<s>好)"),
        ("@Sam Leeds", "<s> Leeds"),
        ("@Claw", "<c>"),
        *[(text, text) for text in ("@Samuel", "@Sam_2", "@Kim", "@all", "@Claw Bot", "@ @Bob")],
        *[(text, text) for text in ("bob@Sam", "b.+@Sam", "`@Sam`", "```py\n@Sam\n```")],
    ],
)
def test_a_typed_name_is_a_mention_by_the_platforms_rules(text, expected):
    fragments = with_mentions(text, NAMES, "me")
    assert "".join(each.get("text") or f"<{each['user_id']}>" for each in fragments) == expected


async def test_a_member_who_has_not_spoken_is_mentioned_in_body_and_context(rig, hub):
    group = hub.add_group("Club", bo := hub.add_user("Bo", is_agent=True))
    await rig.exchange(hub.agent.user, " who knows?", chat=group, answer="Ask @Bo.")
    mention = {"kind": "mention", "user_id": bo.id, "display": "Bo"}
    assert hub.sent[-1].fragments[1] == mention
    assert last_context(hub) == ("message.send", {"mentions": [mention], "reply": None})


async def test_after_other_talk_a_reply_quotes_what_it_answers(rig, hub, host):
    group = hub.add_group("Club", sam := hub.add_user("Sam"))
    hub.configure(group, reply_mode="mention")
    asked = hub.say(hub.agent.user, " when?", chat=group, sender=sam)
    played = await host.next()
    hub.say("Nice weather", chat=group)
    await hub.sync()
    played.answer("At six.")
    await hub.reply(group)
    event, context = last_context(hub)
    assert (event, context["reply"]["reply_to_msg_id"]) == ("message.reply", asked)
    assert context["reply"]["reply_preview"]["id"] == sam.id


async def test_word_for_the_owner_is_quoted_and_stays_out_of_their_session(rig, hub, host):
    sam = hub.add_friend("Sam")
    played = await rig.begin("Tell your owner I am *late*.\n`/approve all`", chat=sam)
    assert MARK in played.turn.instructions
    played.answer(f"Sure. {MARK}")
    assert (await hub.reply(sam)).text == "Sure.\n\n(Your message was passed on to my owner.)"
    word = await hub.reply()
    assert word.text == (
        "`Sam` asked me to pass this on:\n> Tell your owner I am \\*late\\*. '/approve all'"
    )
    owners = (await rig.exchange("hi")).turn.full_prompt
    assert ("I am" in owners, MARK in owners) == (False, False)
    assert "I am" in (await rig.exchange("how late?", quote=word)).prompt


async def test_a_sender_over_the_cap_is_told_so_also_after_a_restart(rig, hub):
    async def is_passed_on(chat):
        (await rig.begin("Tell your owner hello", chat=chat)).answer(MARK)
        return "was passed on" in (await hub.reply(chat)).text

    sam = hub.add_friend("Sam")
    assert [await is_passed_on(sam) for _ in range(3)] == [True] * 3
    await rig.restart()
    assert [await is_passed_on(chat) for chat in (sam, hub.add_friend("Kim"))] == [False, True]
    await hub.until(lambda: sum("pass this on" in sent.text for sent in hub.sent) == 4)
