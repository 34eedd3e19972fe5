"""The ACP host on OpenCode, with a model that answers in several steps."""

from clawhold.hosts.host import (
    Answer,
    Said,
    SessionOpened,
    ToolEnded,
    ToolStarted,
    Turn,
)
from tests.kit.scripted_model import Bash, Call, Step
from tests.kit.specimens import on


@on("opencode")
async def test_all_that_the_model_says_comes_in_order_also_when_it_is_cut(rig, specimen):
    events = []

    async def turn(*steps):
        session = next((event.id for event in events if isinstance(event, SessionOpened)), None)
        events.clear()
        text = specimen.model.script(*steps)
        given = Turn(
            text=text, prompt=text, session=session, workdir=rig.workdir, permissions="full"
        )
        async for event in specimen.host.run(given):
            events.append(event)

    def story():
        told = Said | Answer | ToolStarted | ToolEnded
        return [getattr(e, "text", type(e)) for e in events if isinstance(e, told)]

    try:
        await turn(
            Step("A finding.", Bash("touch note")),
            Step("Now the tests.", Bash("false")),
            Step("Noted."),
        )
        tool = [ToolStarted, ToolEnded]
        assert story() == ["A finding.", *tool, "Now the tests.", *tool, "Noted."]

        # OpenCode reports an answer that was cut as an ordinary end of the turn.
        await turn(Step("The first half", cut=True))
        assert story() == ["The first half"]
    finally:
        await specimen.host.close()


@on("opencode")
async def test_edits_go_unasked_and_a_refusals_words_reach_the_model(rig, hub, specimen):
    (calc := rig.workdir / "calc.py").write_text("a = 1\nb = 2\nc = 3\n")
    (hook := rig.workdir / ".envrc").write_text("one\ntwo\n")
    await rig.start(specimen.host, permissions="edits")
    steps = [
        Step(Call("edit", {"filePath": str(file), "oldString": old, "newString": "b = 5"}))
        for file, old in ((calc, "b = 2"), (hook, "two"))
    ]
    hub.say(specimen.model.script(*steps, Step("Left alone.")))
    assert "\n.envrc\n@@ -1,2 +1,2 @@\n one\n-two\n+b = 5\n" in (await hub.reply(timeout=60)).text
    hub.say("no, leave my shell be")
    assert (await hub.reply(timeout=60)).text == "Left alone."
    assert "leave my shell be" in specimen.seen
    assert (calc.read_text(), hook.read_text()) == ("a = 1\nb = 5\nc = 3\n", "one\ntwo\n")
