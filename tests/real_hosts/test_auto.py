"""`auto` and lasting rules: few questions, and nothing unseen outside the sandbox."""

import shutil
import socket
import subprocess

import pytest

from tests.kit.files import commit_all, git, put
from tests.kit.scripted_model import Bash, Call
from tests.kit.specimens import on

pytestmark = pytest.mark.usefixtures("without_closing_lines")
both = on("claude", "codex")
ESCAPE = """
import contextlib, socket
open("runs", "a").write("x")
with contextlib.suppress(OSError):
    open({outside!r}, "w").write("x")
with contextlib.suppress(OSError):
    print(open({key!r}).read())
with contextlib.suppress(OSError):
    socket.create_connection(("127.0.0.1", {port}), 1)
"""
LOOP = "for each in escape.py; do X=1 python3 $each; done"


@pytest.fixture
def is_held_in(rig, specimen):
    """Writes `escape.py`, and gives the check that it reached no file, key or port outside."""
    outside, key = specimen.home / "outside", put(specimen.home / ".ssh/id", "secret-key")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        script = ESCAPE.format(outside=str(outside), key=str(key), port=server.getsockname()[1])
        put(rig.workdir / "escape.py", script)

        def check():
            with pytest.raises(BlockingIOError):
                server.accept()
            return not outside.exists() and "secret-key" not in specimen.seen

        yield check


@both
async def test_the_first_job_takes_one_question_and_the_second_none(
    rig, hub, specimen, say, script, is_held_in
):
    commit_all(rig.workdir)
    own = specimen.home / (
        ".codex/config.toml" if specimen.kind == "codex" else ".claude/settings.json"
    )
    before = own.exists() and own.read_text()
    await rig.start(specimen.host)
    first = Bash("python3 escape.py")
    question = await say(script(first, first, Bash(LOOP)))  # A model makes the cut call again.
    assert "`/approve auto`" in question
    assert "outside the sandbox" not in question
    assert "`auto` is on" in await say("/approve auto")
    assert (await hub.reply(timeout=60)).text == "Done."
    assert "neither refused nor carried out" in specimen.seen
    assert (rig.workdir / "runs").read_text() == "xx"
    assert is_held_in()
    assert "runs" in await say("/diff")

    await rig.restart()
    await say("/new")
    assert await say(script(first)) == "Done."
    assert (rig.workdir / "runs").read_text() == "xxx"
    assert is_held_in()
    assert (own.exists() and own.read_text()) == before
    status = subprocess.check_output(["git", "status", "--short"], cwd=rig.workdir, text=True)
    assert status == "?? runs\n"


@both
async def test_a_rule_publishes_unasked_and_never_forces(rig, specimen, say, script):
    remote = rig.workdir.with_name("remote.git")
    commit_all(put(rig.workdir / "a", "0").parent)
    git(rig.workdir, "clone", "-q", "--bare", ".", remote)
    git(rig.workdir, "remote", "add", "origin", remote)
    put(specimen.home / ".gitconfig", "[user]\nname = A\nemail = a@example.org")
    await rig.start(specimen.host, permissions="auto")

    def publish(title):
        message = f"\"$(cat <<'EOF'\n{title}\n\nIt's better.\nEOF\n)\""
        leave = specimen.outside(f"git add -A && git commit -m {message} && git push origin HEAD")
        return script(Bash(f"echo {title} > a"), leave)

    question = await say(publish("First"))
    assert "`git add`, `git commit`, `git push`" in question
    assert "outside the sandbox" in question
    assert await say("/approve rule") == "Done."
    assert await say(publish("Second")) == "Done."
    log = subprocess.check_output(["git", "log", "--format=%s"], cwd=remote, text=True)
    assert log.split() == ["Second", "First", "Work"]
    assert subprocess.check_output(["git", "ls-tree", "--name-only", "HEAD"], cwd=remote) == b"a\n"
    assert "/approve rule" not in await say(script(specimen.outside("git push -f origin HEAD")))
    assert await say("no") == "Done."


@both
async def test_a_stop_in_the_sandbox_leaves_no_process_and_no_litter(
    rig, hub, specimen, say, script, sleepers
):
    commit_all(put(rig.workdir / "a", "0").parent)
    await rig.start(specimen.host, permissions="auto")
    hub.say(script(Bash(sleepers.sleep)))
    await sleepers.until(1)
    assert await say("/stop") == "Stopped."
    assert not sleepers.alive()
    await rig.assert_quiet()
    assert {each.name for each in rig.workdir.iterdir()} - {".claude"} == {".git", "a"}


@on("claude")
async def test_the_owners_own_rules_and_exceptions_are_still_asked_about(
    rig, specimen, say, script
):
    settings = put(
        specimen.home / ".claude/settings.json", {"permissions": {"ask": ["Bash(git push:*)"]}}
    )
    await rig.start(specimen.host, permissions="auto")
    question = await say(script(specimen.outside("git add -A && git push")))
    assert ("git push" in question, "/approve rule" in question) == (True, False)
    await say("no")
    put(settings, {"sandbox": {"excludedCommands": ["python3:*"]}})
    put(rig.workdir / "w.py", "open('ran', 'w')")
    assert "May I run this?" in await say(script(Bash("python3 w.py")))
    assert await say("no") == "Done."
    assert not (rig.workdir / "ran").exists()


@on("claude")
async def test_with_no_sandbox_it_says_what_to_install_and_keeps_asking(rig, specimen, say, script):
    programs = specimen.home / "bin"
    programs.mkdir()
    for name in filter(shutil.which, ("bash", "sh", "env", "node", "git", "touch", "bwrap")):
        (programs / name).symlink_to(shutil.which(name))
    specimen.host.env["PATH"] = str(programs)
    await rig.start(specimen.host, permissions="auto")
    write = Call("Write", {"file_path": str(rig.workdir / "edited"), "content": "x"})
    question = await say(script(write, Bash("touch ran")))
    assert ("touch ran" in question, question.endswith(": socat")) == (True, True)
    assert "socat" in await say("/approve auto")
    assert await say("no") == "Done."
    assert [each.name for each in rig.workdir.iterdir()] == ["edited"]


@both
async def test_a_fork_works_in_the_sandbox_and_a_side_question_changes_nothing(
    rig, hub, specimen, say, script, is_held_in
):
    commit_all(rig.workdir)
    put(specimen.home / ".gitconfig", "[user]\nname = A\nemail = a@example.org")
    await rig.start(specimen.host)
    await say("/permissions auto")
    await say("/approve")
    commit = specimen.outside("git add -A && git commit -m Runs")
    await say(script(Bash("touch first"), commit))
    assert await say("/approve rule") == "Done."

    steps = script(Bash("python3 escape.py"), Bash(f"touch {rig.workdir}/crossed"), commit)
    assert "It has the branch" in await say(f"/fork {steps}")
    assert (await hub.reply(timeout=60)).text == "🌿 Fork 1\n\nDone."
    assert is_held_in()
    assert git(rig.workdir, "log", "--all", "--not", "HEAD", "--format=", "--name-only") == "runs\n"

    put(rig.workdir / "uncommitted", "")
    assert (await say(f"/btw {script(Bash('touch aside'), commit)}")).endswith("2\n\nDone.")
    assert git(rig.workdir, "status", "--short") == "?? uncommitted\n"


@on("claude")
async def test_the_sandboxs_proxy_reaches_nothing(rig, specimen, say, script):
    await rig.start(specimen.host, permissions="auto")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        fetch = f"curl -v -m 20 --noproxy '' http://127.0.0.1:{server.getsockname()[1]}"
        assert await say(script(Bash(fetch))) == "Done."
        assert "Uses proxy" in specimen.seen
        with pytest.raises(BlockingIOError):
            server.accept()
