"""Questions to the owner, and what counts as an answer."""

import asyncio

import pytest

from clawhold import Action, Choice, Phrasebook

PHRASES = Phrasebook()
TEAS = [("Green", "light"), ("Black", ""), ("Oolong", "in between")]


async def asking(turn):
    """Asks about each line of the message at once, and replies with the verdicts."""
    if turn.text.startswith("choose"):
        return str(await turn.owner.choose(Choice("Which tea?", TEAS, many="many" in turn.text)))
    if not turn.text.startswith("run "):
        return f"text: {turn.text}"
    actions = [Action("run", line) for line in turn.text.removeprefix("run ").split(";")]
    return str(await asyncio.gather(*map(turn.owner.approve, actions)))


@pytest.fixture(autouse=True)
async def bridge(rig):
    await rig.start(asking, friends=True, groups=True)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        *[(yes, True) for yes in ("/approve", " Yes! ", "y", "@Claw /APPROVE", "/approve  always")],
        *[(no, False) for no in ("/deny", "No.")],
    ],
)
async def test_an_answer_skips_the_queue_and_afterwards_only_a_word_is_text(hub, answer, verdict):
    question = await hub.ask("run make")
    assert question == (
        "May I run this?\n```\nmake\n```\n"
        "`/approve` or `/deny` (you can add why)\n"
        "- `/approve always`: this same action, until /new\n"
        "- `/approve all`: everything, for the rest of this turn"
    )
    assert "still open" in await hub.ask("yes, but carefully")
    assert await hub.ask(answer) == f"[{verdict}]"
    assert (await hub.reply()).text == "text: yes, but carefully"
    too_late = PHRASES.say("approval.none") if "/" in answer else f"text: {answer.strip()}"
    assert await hub.ask(answer) == too_late


async def test_an_open_question_shows_in_status_and_is_pointed_to_once(hub):
    await hub.ask("run make")
    assert "still open" in await hub.ask("and the docs")
    hub.say("and the tests")
    assert "waiting for your answer" in await hub.ask("/status")
    assert await hub.ask("yes") == "[True]"
    texts = [(await hub.reply()).text for _ in range(2)]
    assert texts == ["text: and the docs", "text: and the tests"]
    assert "waiting for your answer" not in await hub.ask("/status")


@pytest.mark.parametrize(
    "nod",
    ["ok", "OK!", "go ahead", "Sure, do it.", "👍🏽", "好的", "vale", "了解", "좋아요", "ok ok"],
)
async def test_a_nod_at_a_question_is_told_what_counts_and_is_never_queued(rig, hub, nod):
    await hub.ask("run make")
    for _ in range(2):
        assert "`/approve` or `/deny`" in await hub.ask(nod)
    assert await hub.ask("yes") == "[True]"
    await rig.assert_quiet()


@pytest.mark.parametrize("late", ["/approve", "/approve all", "/deny", "/deny too risky"])
async def test_a_verdict_after_a_restart_starts_no_turn(rig, hub, late):
    await hub.ask("run make")
    await rig.restart()
    await hub.reply()
    assert await hub.ask(late) == PHRASES.say("approval.none")
    await rig.assert_quiet()


async def test_yes_and_no_are_in_the_owners_language(rig, hub):
    await rig.restart(language="es")
    assert (await hub.ask("run make")).startswith("¿Puedo ejecutar esto?")
    assert await hub.ask("¡Si\u0301!") == "[True]"


async def test_always_covers_that_action_alone_until_new(rig, hub):
    await hub.ask("run make")
    await hub.ask("/approve always")
    await rig.restart()
    assert await hub.ask("run make") == "[True]"
    assert "make clean" in await hub.ask("run make clean")
    await hub.ask("/deny")
    await hub.ask("/new")
    assert "May I" in await hub.ask("run make")


async def test_questions_come_one_at_a_time_and_a_delayed_yes_approves_nothing_else(hub):
    assert "first" in await hub.ask("run first;second")
    answer, delayed = hub.message(["yes"]), hub.message(["yes"])
    hub.deliver(answer)
    assert "second" in (await hub.reply()).text
    hub.deliver(answer)
    hub.deliver(delayed)
    assert "does not count" in (await hub.reply()).text
    assert await hub.ask("no") == "[True, False]"


async def test_no_answer_counts_until_the_hub_has_acknowledged_the_question(hub):
    hub.switches.lose_acks = 1
    await hub.ask("run make")
    assert "does not count" in await hub.ask("yes")
    hub.drop()
    await hub.until(lambda: hub.is_connected)
    await hub.ask("/status")
    assert await hub.ask("yes") == "[True]"


async def test_only_the_owner_in_the_owner_chat_can_answer(rig, hub):
    await hub.ask("run make")
    friend, group = hub.add_friend(hub.owner.name), hub.add_group("Club")
    assert await hub.ask("/approve", chat=friend) == "text: /approve"
    assert "text:" in await hub.ask(hub.agent.user, " /approve", chat=group)
    hub.say("/approve", sender=friend.members[0])
    await rig.agent.ask("/approve")
    assert await hub.ask("/deny") == "[False]"


async def test_a_thumb_answers_the_question_that_it_is_on_and_only_while_that_is_open(rig, hub):
    hub.say("run first;second")
    first = await hub.reply()
    hub.react(first, "👍🏽")
    second = await hub.reply()
    assert second.text.endswith("```\n`/approve` · `/deny` · `/approve always` · `/approve all`")
    hub.react(first, "👍")
    hub.react(second, "👍", removed=True)
    hub.react(second, "👍", sender=hub.add_friend(hub.owner.name).members[0])
    hub.react(second, "🎉")
    hub.react(second, "👎")
    assert (await hub.reply()).text == "[True, False]"
    hub.react(second, "👍")
    await rig.assert_quiet()


async def test_silence_denies(rig, hub):
    await rig.restart(question_timeout=0.2)
    await hub.ask("run make")
    assert "so I denied it" in (await hub.reply()).text
    assert (await hub.reply()).text == "[False]"


async def test_a_restart_closes_the_question(rig, hub):
    await hub.ask("run make")
    await rig.restart()
    assert "was interrupted" in (await hub.reply()).text
    assert await hub.ask("yes") == "text: yes"


async def test_t3_a_question_that_is_still_unsent_at_a_stop_is_never_sent(rig, hub):
    hub.switches.send_errors.append({"code": "send_rate_limited", "retry_after_ms": 600_000})
    hub.say("run make")
    await hub.until(lambda: not hub.switches.send_errors)
    assert await hub.ask("/stop") == "Stopped."
    await rig.restart()
    assert await hub.ask("hello") == "text: hello"


async def test_a_question_that_the_hub_refuses_is_denied(hub):
    hub.switches.send_errors.append({"code": "agent_muted"})
    assert "refused a message of mine" in await hub.ask("run make")
    assert (await hub.reply()).text == "[False]"


async def test_the_question_hides_nothing_of_the_action(hub):
    question = await hub.ask("run ls\r\u202e\x1b[2K ``` rm 日本 <clawchat:no-reply/>")
    assert "````\nls\\r\\u202e\\x1b[2K ``` rm 日本 <clawchat:no-reply/>\n````" in question
    await hub.ask("no")
    hub.switches.upload_errors.append(41501)
    assert "too long to show" in await hub.ask("run " + "x" * 50_000)
    assert (await hub.reply()).text == "[False]"


@pytest.mark.parametrize(
    ("request_", "answer", "chosen"),
    [
        ("choose", "３", ["Oolong"]),
        ("choose", "black", ["Black"]),
        ("choose", "/deny", []),
        ("choose many", "1, 3", ["Green", "Oolong"]),
    ],
)
async def test_a_choice_is_answered_by_number_or_label(hub, request_, answer, chosen):
    assert "1. Green: light\n2. Black\n3. Oolong: in between" in await hub.ask(request_)
    assert await hub.ask(answer) == str(chosen)


async def test_an_answer_that_fits_no_option_is_asked_for_again(hub):
    await hub.ask("choose")
    for answer in ("4", "0", "1 2", "yes"):
        assert await hub.ask(answer) == "Answer with a number, in your own words, or `/deny`."
    assert await hub.ask("1") == "['Green']"


@pytest.mark.parametrize(("answer", "chosen"), [("2", "2"), ("4", "4"), ("5", "8")])
async def test_options_that_are_numbers_are_not_taken_for_their_places(rig, hub, answer, chosen):
    async def how_many(turn):
        return str(await turn.owner.choose(Choice("Workers?", [(n, "") for n in "248"])))

    await rig.restart(how_many)
    assert "3. 2\n4. 4\n5. 8" in await hub.ask("go")
    assert await hub.ask(answer) == str([chosen])
