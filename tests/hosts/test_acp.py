"""The ACP host against an agent that plays back what real ones send."""

import asyncio

import pytest

from clawhold.hosts.asking import Action, Decision, Owner
from clawhold.hosts.host import (
    Answer,
    HostError,
    Said,
    SessionLostError,
    ToolEnded,
    ToolStarted,
)
from tests.kit.acp_replay import (
    ASK,
    Replay,
    call,
    chunk,
    end,
    hello,
    listing,
    refusal,
    returned,
    update,
)


@pytest.fixture
async def replay(tmp_path):
    before = asyncio.all_tasks()
    replay = Replay(tmp_path)
    yield replay
    await replay.host.close()
    assert asyncio.all_tasks() - before <= {asyncio.current_task()}


async def test_text_and_tool_calls_come_once_and_in_order(replay):
    assert await replay.turn(
        update("agent_thought_chunk", content={"type": "text", "text": "Hmm."}),
        chunk("The disk "),
        chunk("is full."),
        call("1"),
        call("2", status="completed"),
        chunk("A sub-agent's report.", session="other"),
        chunk("Meanwhile, more."),
        returned("1", "failed"),
        call("1"),
        returned("1"),
        chunk("Noted."),
        end(),
    ) == [
        Said("The disk is full."),
        ToolStarted("1", "write"),
        ToolStarted("2", "write"),
        ToolEnded("2"),
        ToolEnded("1"),
        Said("Meanwhile, more."),
        ToolStarted("1", "write"),
        ToolEnded("1"),
        Answer("Noted."),
    ]


async def test_messages_are_kept_apart_and_links_and_resources_are_text(replay):
    link = {"type": "resource_link", "name": "log", "uri": "file:///log"}
    resource = {"type": "resource", "resource": {"uri": "file:///a", "text": "Its content."}}
    [answer] = await replay.turn(
        chunk("O", messageId="a"),
        chunk("ne.", messageId="a"),
        chunk("See ", messageId="b"),
        update("agent_message_chunk", content=link),
        update("agent_message_chunk", content=resource),
        end(),
    )
    assert answer.text.strip() == "One.\n\nSee [log](file:///log)\n\nIts content."


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (end("max_tokens"), "token limit"),
        (end("max_turn_requests"), "step limit"),
        (end("refusal"), "refusal"),
        (*refusal("overloaded"), "overloaded"),
        ({"exit": 3}, "exit code 3"),
    ],
)
async def test_a_turn_that_is_cut_short_gives_its_text_and_then_the_reason(replay, ending, words):
    with pytest.raises(HostError, match=words):
        await replay.turn(*(chunk(f"{n} ") for n in range(200)), ending)
    assert replay.events == [Said("".join(f"{n} " for n in range(200)), "answer")]


async def test_an_agent_that_exits_right_after_its_answer_has_answered(replay):
    assert await replay.turn(chunk("Bye."), end(), {"exit": 0}) == [Answer("Bye.")]


@pytest.mark.parametrize(
    "withdrawal",
    [{"method": "$/cancel_request", "params": {"requestId": "q"}}, returned("1"), None],
)
async def test_a_question_that_no_longer_matters_is_withdrawn(replay, tmp_path, withdrawal):
    asked, withdrawn = tmp_path / "asked", tmp_path / "withdrawn"

    class Absent(Owner):
        async def approve(self, action):
            asked.write_text(repr(replay.events))
            try:
                await asyncio.Event().wait()
            finally:
                withdrawn.touch()

    steps = [chunk("I must write."), call("1"), ASK, {"until": str(asked)}]
    steps += [withdrawal, {"until": str(withdrawn)}] if withdrawal else []
    events = await replay.turn(*steps, chunk("Done."), end(), owner=Absent())
    assert events[-1] == Answer("Done.")
    assert "I must write." in asked.read_text()
    assert withdrawn.exists()


async def test_a_session_is_resumed_where_it_cannot_be_loaded(replay):
    replay.script["initialize"] = hello(sessionCapabilities={"resume": {}})
    replay.script["session/resume"] = [{"result": {}}]
    assert await replay.turn(chunk("Back."), end(), session="s") == [Answer("Back.")]
    assert replay.calls == ["initialize", "session/resume", "session/prompt"]


@pytest.mark.parametrize(
    ("load", "listed", "is_lost"),
    [
        (refusal("Resource not found", -32002), None, True),
        (refusal("Session s not found"), None, True),
        (refusal("Internal error"), listing("other"), True),
        (refusal("Internal error"), listing("other", "s"), False),
        (refusal("Internal error"), refusal("database is locked"), False),
        (refusal("database is locked"), None, False),
        (refusal("Cannot load session: model not found"), None, False),
        (refusal("Authentication required", -32000), listing(), False),
    ],
)
async def test_a_session_is_given_up_only_if_it_is_gone(replay, load, listed, is_lost):
    offers = {"list": {}} if listed else {}
    replay.script["initialize"] = hello(loadSession=True, sessionCapabilities=offers)
    replay.script |= {"session/load": load, "session/list": listed}
    with pytest.raises(HostError, match=load[0]["error"]["message"]) as failure:
        await replay.turn(session="s")
    assert isinstance(failure.value, SessionLostError) == is_lost


async def test_another_protocol_version_is_refused_before_any_session(replay):
    replay.script["initialize"] = hello(version=2)
    with pytest.raises(HostError, match=r"version 2 of ACP.*Update clawhold"):
        await replay.turn()
    assert replay.calls == ["initialize"]


class Refuser(Owner):
    """Notes what is asked, and lets it time out."""

    def __init__(self, marker):
        self.asked, self._marker = [], marker

    async def ask(self, question):
        self.asked.append(question)
        self._marker.touch()
        return Decision(False, "The owner did not answer.")


async def asked_about(replay, folder, permissions, *before, **fields):
    owner = Refuser(marker := folder / "asked")
    steps = *before, call("1", **fields), ASK, {"until": str(marker)}, end()
    async with asyncio.timeout(20):
        await replay.turn(*steps, owner=owner, workdir=folder, permissions=permissions)
    (action,) = owner.asked
    return action


async def test_a_plan_is_asked_about_under_full(replay, tmp_path):
    fields = {"kind": "switch_mode", "rawInput": {"plan": "# Plan"}}
    assert await asked_about(replay, tmp_path, "full", **fields) == Action("plan", "# Plan")


async def test_full_runs_nothing_unasked_in_plan_mode(replay, tmp_path):
    planning = update("current_mode_update", currentModeId="plan")
    fields = {"kind": "execute", "rawInput": {"command": ["rm", "a b"], "cwd": "other"}}
    action = await asked_about(replay, tmp_path, "full", planning, **fields)
    assert (action.detail, action.folder) == ("rm 'a b'", tmp_path / "other")


async def test_a_read_that_the_agent_asks_about_is_asked_under_read_only(replay, tmp_path):
    fields = {"kind": "read", "locations": [{"path": ".env"}]}
    action = await asked_about(replay, tmp_path, "read-only", **fields)
    assert (action.kind, action.paths) == ("read", [tmp_path / ".env"])
