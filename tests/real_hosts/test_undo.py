"""Taking back what a real host did by shell."""

import subprocess

from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Step
from tests.kit.specimens import on


@on("claude", "codex")
async def test_a_stopped_turns_shell_edits_are_shown_and_undone(rig, hub, specimen):
    subprocess.run(["git", "init", "-q", rig.workdir], check=True)
    (draft := rig.workdir / "draft.txt").write_text("never committed\n")
    await rig.start(specimen.host, permissions="full")
    edit = "echo ruined > draft.txt; echo x > litter.txt; sleep 60"
    hub.say(specimen.model.script(Step("", Bash(edit)), Step("Finished.")))
    await eventually((rig.workdir / "litter.txt").exists, 60)
    assert (await hub.ask("/stop")).startswith("Stopped")

    diff = await hub.ask("/diff")
    assert "Changed: 2 " in diff
    assert "-never committed\n+ruined" in diff
    assert "Restore:\n- `draft.txt`\n\nDelete:\n- `litter.txt`" in await hub.ask("/undo")
    assert (await hub.ask("/approve")).startswith("Undone.")
    assert draft.read_text() == "never committed\n"
    assert not (rig.workdir / "litter.txt").exists()

    hub.say(specimen.model.script(Step("Noted.")))
    assert (await hub.reply(timeout=60)).text == "Noted."
    assert "Your owner used /undo" in specimen.seen
