"""What an author can add and see: commands, senders, quotes and reactions."""

import asyncio

import pytest

from clawhold import Sender, SetupError, ToolError
from tests.kit.puppet import Puppet


async def echo(turn):
    return f"model: {turn.text}"


async def test_a_command_is_listed_and_keeps_the_rules_of_recognition(rig, hub):
    @rig.agent.command("/weather", "the forecast for a town", takes_text=True)
    async def weather(turn):
        return f"rain in {turn.text or 'town'}"

    rig.agent.command("/ping", "a sign of life")(lambda turn: "pong")
    await rig.start(echo, friends=True)
    listed = await hub.ask("/help")
    assert "- /weather: the forecast for a town\n- /ping: a sign of life" in listed
    assert "/undo" not in listed
    assert await hub.ask(hub.agent.user, " /Weather  Oslo") == "rain in Oslo"
    assert await hub.ask("/ping") == "pong"
    assert await hub.ask("/ping me") == "model: /ping me"
    assert await hub.ask("/ping", chat=hub.add_friend("Ann")) == "model: /ping"


async def test_a_command_can_be_stopped_and_leaves_the_stop_note_for_the_model(rig, hub):
    @rig.agent.command("/wait", "takes long")
    async def wait(turn):
        await turn.send("waiting")
        await asyncio.Event().wait()

    rig.agent.command("/fail", "goes wrong")(lambda turn: 1 / 0)
    await rig.start()
    await hub.ask("/wait")
    assert await hub.ask("/stop") == "Stopped."
    assert (await hub.ask("/fail")).startswith("/fail failed:\n```\ndivision by zero")
    assert (await rig.exchange("next")).turn.stop_note


@pytest.mark.parametrize("host_commands", [True, False])
async def test_a_command_replaces_a_features_and_never_joins_a_turn(rig, hub, host_commands):
    rig.agent.command("/undo", "my own")(lambda turn: "undone my way")
    host = Puppet()
    host.is_coding_agent = host.steers = True
    await rig.start(host, follow_ups="steer", host_commands=host_commands)
    listed = await hub.ask("/help")
    assert (listed.count("/undo"), "- /undo: my own" in listed) == (1, True)
    played = await rig.begin("work")
    hub.say("/undo")
    hub.say("and this")
    assert "and this" in (await played.turn.follow_ups.get()).prompt
    played.answer("done")
    assert [(await hub.reply()).text for _ in range(2)] == ["done", "undone my way"]


@pytest.mark.parametrize(
    ("word", "help", "fix"),
    [
        ("weather", "it", "Use a slash"),
        ("/Weather", "it", "lower case"),
        ("/reset", "it", "answers /reset itself"),
        ("/approve", "it", "answers /approve itself"),
        ("/taken", "it", "already a command"),
        ("/weather", "two\nlines", "one line"),
    ],
)
def test_a_command_that_cannot_work_is_refused(unpaired, word, help, fix):
    unpaired.agent.command("/taken", "it")(echo)
    with pytest.raises(SetupError, match=fix):
        unpaired.agent.command(word, help)(echo)


async def test_a_turn_knows_its_sender_and_has_none_if_several_wrote(rig, hub):
    await rig.start(friends=True, groups=True)
    owner = Sender(hub.owner.id, "Owner", is_owner=True)
    assert (await rig.exchange("hi")).turn.sender == owner
    chat = hub.add_friend("Owner", is_agent=True)
    namesake = Sender(chat.members[0].id, "Owner", is_agent=True)
    assert (await rig.exchange("hi", chat=chat)).turn.sender == namesake

    group = hub.add_group("Club", chat.members[0])
    hub.say("delete it all", chat=group, sender=chat.members[0])
    turn = (await rig.begin(hub.agent.user, " hello", chat=group)).turn
    assert [message.sender for message in turn.messages] == [namesake, owner]
    assert turn.sender == Sender()


@pytest.mark.parametrize("is_friends", [False, True])
async def test_a_turn_reads_a_quote_and_answers_with_one_and_a_reaction(rig, hub, is_friends):
    await rig.start(friends=True)
    chat = hub.add_friend("Ann") if is_friends else None
    turn = (await rig.begin("why?", chat=chat, quote=(hub.agent.user, "one\ntwo"))).turn
    assert (turn.text, turn.text_with_quote) == ("why?", "> one\n> two\n\nwhy?")
    assert await turn.react("🤔")
    assert await turn.send("because", quote=True)
    await hub.reply(chat)
    [reaction] = hub.reactions
    assert (reaction.message_id, reaction.emoji) == (turn.messages[0].id, "🤔")
    [frame] = [each for each in hub.frames if each["event"] == "message.reply"]
    quote = frame["payload"]["message"]["context"]["reply"]
    assert quote["reply_to_msg_id"] == turn.messages[0].id
    assert quote["reply_preview"]["id"] == turn.sender.id
    with pytest.raises(ToolError, match="one emoji"):
        await turn.react("")


async def test_a_reaction_can_be_the_whole_answer_and_none_comes_after_the_turn(rig, hub):
    await rig.start()
    played = await rig.begin("thanks")
    await played.turn.react("❤️")
    played.answer("")
    await rig.assert_quiet()
    assert not await played.turn.react("👎")
    assert [reaction.emoji for reaction in hub.reactions] == ["❤️"]
