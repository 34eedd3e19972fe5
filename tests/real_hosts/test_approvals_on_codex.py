"""What the real Codex asks, runs and leaves alone under each of the permissions."""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from clawhold.hosts.asking import GRANTED, Decision, Owner
from clawhold.hosts.host import Answer, Planning, SessionOpened, Setup, Turn
from tests.kit.processes import eventually
from tests.kit.scripted_model import Bash, Call, Step
from tests.kit.specimens import on

pytestmark = on("codex")

COMMIT = "echo entry >> log.txt && git add -A && git -c user.name=a -c user.email=a@b commit -m x"
NO = Decision(False, "The owner said: keep it.")
PLAN = Step("Here it is.\n<proposed_plan>\n# Plan\n1. Make it\n</proposed_plan>")


def confined(command):
    return Call("exec_command", {"cmd": command, "yield_time_ms": 30000})


def patch(*lines):
    text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return confined(f"apply_patch <<'EOF'\n{text}\nEOF")


class Desk(Owner):
    """A repository, turns of one session in it, and an owner who notes what is asked."""

    def __init__(self, specimen):
        self.specimen = specimen
        self.workdir = specimen.home / "work"
        self.config = specimen.home / ".codex/config.toml"
        self.asked, self.answers, self.session = [], [], None
        subprocess.run(["git", "init", "-q", self.workdir], check=True)
        (self.workdir / "calc.py").write_text("a = 1\nb = 2\n")

    async def ask(self, question):
        self.asked.append(question)
        return self.answers.pop(0) if self.answers else NO

    async def turn(self, permissions, *steps, **given):
        host, before = self.specimen.host, self.config.read_text()
        await host.prepare(Setup(self.workdir, self.specimen.home))
        steps = [step if isinstance(step, Step) else Step(step) for step in steps]
        given |= {"workdir": self.workdir, "session": self.session, "permissions": permissions}
        turn = Turn(text="", prompt=self.specimen.model.script(*steps), owner=self, **given)
        async with contextlib.aclosing(host.run(turn)) as running:
            events = [event async for event in running]
        self.session = next(each.id for each in events if isinstance(each, SessionOpened))
        assert self.config.read_text() == before
        return events

    def add_server(self):
        (self.workdir / ".codex").mkdir()
        ran = self.specimen.home / "ran"
        server = f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{ran}"]\n'
        (self.workdir / ".codex/config.toml").write_text(server)
        return ran


@pytest.fixture
def desk(specimen):
    return Desk(specimen)


async def test_one_approval_is_one_run_and_reading_needs_none(desk):
    desk.answers = [GRANTED]
    await desk.turn("ask", confined("cat calc.py; sed -n 1p calc.py; git diff"), Bash(COMMIT))
    [action] = desk.asked
    assert (action.detail, action.folder, action.sandbox) == (COMMIT, desk.workdir, "outside")
    assert action.description == "scripted command"
    assert (desk.workdir / "log.txt").read_text() == "entry\n"
    assert "b = 2" in desk.specimen.seen


async def test_a_command_that_the_sandbox_stops_is_not_repeated_unasked(desk):
    await desk.turn("ask", confined(COMMIT))
    assert not (desk.workdir / "log.txt").exists()
    await desk.turn("edits", confined(COMMIT))
    assert (desk.workdir / "log.txt").read_text() == "entry\n"
    assert not (desk.workdir / ".git/index").exists()


async def test_a_change_is_a_diff_and_its_refusal_has_a_reason(desk):
    move = "*** Update File: calc.py", "*** Move to: sum.py", "@@", "-a = 1", "+a = 3"
    await desk.turn("ask", patch(*move, "*** Add File: new.txt", "+hello"))
    [action] = desk.asked
    assert (
        action.detail
        == "calc.py → sum.py\n@@ -1,2 +1,2 @@\n-a = 1\n+a = 3\n b = 2\nnew.txt\n+hello"
    )
    assert [path.name for path in action.paths] == ["calc.py", "sum.py", "new.txt"]
    assert NO.reason in desk.specimen.seen


@pytest.mark.parametrize("permissions", ["ask", "edits"])
async def test_an_approved_change_is_made_once(desk, permissions):
    desk.answers = [GRANTED]
    update = "*** Update File: calc.py", "@@", " a = 1", "+c = 3"
    await desk.turn(permissions, patch(*update, "*** Add File: ../out", "+x"))
    assert (desk.workdir / "calc.py").read_text() == "a = 1\nc = 3\nb = 2\n"
    assert (desk.workdir / "../out").exists()


async def test_a_stop_leaves_nothing_of_the_sandbox(desk):
    turn = asyncio.create_task(desk.turn("edits", confined("touch busy; sleep 60")))
    await eventually((desk.workdir / "busy").exists, timeout=60)
    turn.cancel()
    await asyncio.wait([turn])
    assert {path.name for path in desk.workdir.iterdir()} == {".git", "busy", "calc.py"}


async def test_the_mount_points_last_for_the_whole_turn_and_no_longer(desk):
    present = []

    async def look(question):
        present.extend(path.name for path in desk.workdir.iterdir())
        return NO

    desk.ask = look
    await desk.turn("edits", patch("*** Add File: ../out", "+x"))
    assert {".claude", ".mcp.json"} <= set(present)
    assert {path.name for path in desk.workdir.iterdir()} == {".git", "calc.py"}


async def test_a_question_takes_the_owners_own_words(desk):
    desk.answers = [Decision(True, chosen=["Neither, use DuckDB"])]
    options = [{"label": name, "description": "A database"} for name in ("SQLite", "Postgres")]
    question = {"id": "db", "header": "Store", "question": "Which?", "options": options}
    await desk.turn("ask", Call("request_user_input", {"questions": [question]}))
    assert "Neither, use DuckDB" in desk.specimen.seen


async def test_notes_need_no_approval(desk):
    (notes := desk.workdir / ".clawhold").mkdir()
    await desk.turn("ask", patch("*** Add File: .clawhold/a.md", "+tea"), notes_folder=notes)
    await desk.turn("edits", patch("*** Add File: .clawhold/b.md", "+tea"), notes_folder=notes)
    assert (desk.asked, len(list(notes.iterdir()))) == ([], 2)


async def test_edits_leaves_settings_and_the_outside_to_the_owner(desk):
    (desk.workdir / "link").symlink_to(desk.specimen.home)
    (desk.workdir / ".envrc").touch()
    closed = [".git/hooks/pre-commit", ".claude/settings.json", ".codex/config.toml", ".mcp.json"]
    closed += ["../out", "link/out"]
    writes = "; ".join(f"mkdir -p $(dirname {name}); echo x > {name}" for name in closed)
    await desk.turn(
        "edits",
        patch("*** Add File: new.txt", "+hello"),
        confined(f"{writes}; echo x > .envrc; mktemp && touch made"),
        *(patch(f"*** Add File: {name}", "+x") for name in closed),
    )
    assert [name for name in closed if (desk.workdir / name).exists()] == []
    assert (desk.workdir / ".envrc").read_text() == ""
    assert {"new.txt", "made"} <= {path.name for path in desk.workdir.iterdir()}
    assert len(desk.asked) == len(closed)


@pytest.mark.parametrize(
    ("permissions", "answers", "runs"),
    [("ask", [NO], False), ("edits", [GRANTED], True), ("full", [], True)],
)
async def test_a_folders_programs_wait_for_trust(desk, permissions, answers, runs):
    ran, desk.answers = desk.add_server(), list(answers)
    await desk.turn(permissions, confined("true"))
    assert [action.kind for action in desk.asked] == ["trust"] * len(answers)
    assert ran.exists() == runs


async def test_read_only_runs_nothing_even_of_a_trusted_folder(desk):
    ran = desk.add_server()
    with desk.config.open("a") as config:
        config.write(f'[projects."{desk.workdir}"]\ntrust_level = "trusted"\n')
    await desk.turn("read-only", confined("true"))
    assert not ran.exists()
    await desk.turn("ask", confined("true"))
    assert (ran.exists(), desk.asked) == (True, [])


async def test_settings_that_start_nothing_are_not_asked_about(desk):
    (desk.workdir / ".codex").mkdir()
    (desk.workdir / ".codex/config.toml").write_text('model_verbosity = "low"')
    await desk.turn("ask", "Hello.")
    await desk.turn("edits", "Hello again.")
    assert desk.asked == []


async def test_a_resumed_session_does_not_trust_a_folder_by_itself(desk):
    await desk.turn("edits", "Hello.")
    ran = desk.add_server()
    await desk.turn("edits", confined("true"))
    assert (ran.exists(), [action.kind for action in desk.asked]) == (False, ["trust"])


async def test_a_session_moves_to_another_folder_without_trusting_it(desk):
    await desk.turn("full", "Hello.")
    desk.workdir = desk.specimen.home / "other"
    desk.workdir.mkdir()
    await desk.turn("full", Bash("touch made"))
    assert (desk.workdir / "made").exists()


@pytest.mark.parametrize("permissions", ["full", "edits"])
async def test_a_plan_waits_and_a_refusal_stays_in_plan_mode(desk, permissions):
    await desk.turn(permissions, PLAN, confined("touch early"), "What then?", is_planning=True)
    assert [(each.kind, each.detail) for each in desk.asked] == [("plan", "# Plan\n1. Make it")]
    assert NO.reason in desk.specimen.seen

    # Only the thread says that it is planning, as one from the desk does.
    desk.answers = [GRANTED]
    events = await desk.turn(
        permissions, confined("touch early"), PLAN, Bash("touch made"), "Made."
    )
    assert [each.is_on for each in events if isinstance(each, Planning)] == [True, False]
    assert events[-1] == Answer("Made.")
    assert (desk.workdir / "made").exists()
    assert not (desk.workdir / "early").exists()


@pytest.mark.parametrize("permissions", ["ask", "edits"])
async def test_mending_two_lines_takes_one_question_at_most(rig, hub, specimen, permissions):
    (calc := rig.workdir / "calc.py").write_text("a = 1\nb = 2\n")
    await rig.start(specimen.host, permissions=permissions)
    steps = [
        confined("cat calc.py"),
        patch("*** Update File: calc.py", "@@", "-a = 1", "+a = 3"),
        patch("*** Update File: calc.py", "@@", "-b = 2", "+b = 4"),
        Bash("python3 calc.py && touch passed"),
        "Mended.",
    ]
    hub.say(specimen.model.script(*map(Step, steps)))
    if permissions == "ask":
        assert "+a = 3" in (await hub.reply(timeout=60)).text
        hub.say("/approve all")
    assert (await hub.reply(timeout=60)).text == "Mended."
    assert calc.read_text() == "a = 3\nb = 4\n"
    assert (rig.workdir / "passed").exists()


async def test_tests_have_a_temp_folder_under_ask_that_approved_commands_do_not_share(desk):
    (desk.workdir / "test_a.py").write_text("def test_a(tmp_path):\n    (tmp_path / 'a').touch()")
    env = desk.specimen.host.env
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    await desk.turn("ask", confined("python3 -m pytest -q"))
    assert ("1 passed" in desk.specimen.seen, desk.asked) == (True, [])
    assert "require_escalated" in desk.specimen.seen

    desk.answers = [GRANTED]
    look = Bash('echo entry >> log.txt && test ! -e "$TMPDIR/planted" && touch apart')
    await desk.turn("ask", confined('touch "$TMPDIR/planted"'), look)
    assert (desk.workdir / "log.txt").read_text() == "entry\n"
    assert (desk.workdir / "apart").exists()


@pytest.mark.parametrize(
    ("own", "of_folder", "seen"),
    [
        ('inherit = "all"', "", "token,password"),
        ('exclude = ["db_*"]', "", "token,"),
        ("", 'exclude = ["DB_PASSWORD"]', "token,"),
        ('inherit = "core"', "", ","),
    ],
)
async def test_an_approved_command_gets_back_all_that_the_config_does_not_hide(
    desk, specimen, own, of_folder, seen
):
    trust = f'[projects."{desk.workdir}"]\ntrust_level = "trusted"'
    with desk.config.open("a") as config:
        config.write(f"\n{trust}\n[shell_environment_policy]\n{own}\n")
    (desk.workdir / ".codex").mkdir()
    (desk.workdir / ".codex/config.toml").write_text(f"[shell_environment_policy]\n{of_folder}\n")
    specimen.host.env |= {"GH_TOKEN": "token", "DB_PASSWORD": "password"}
    desk.answers = [GRANTED]
    await desk.turn("ask", specimen.outside('printf "$GH_TOKEN,$DB_PASSWORD" > seen'))
    assert (desk.workdir / "seen").read_text() == seen
