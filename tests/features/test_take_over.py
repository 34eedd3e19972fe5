"""Taking a conversation over from the desk: the recap, and closing it there."""

import json
import os
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from clawhold import ClawholdError
from clawhold.hosts import desk
from clawhold.hosts.claude import sessions as claude
from clawhold.hosts.desk import Holder
from clawhold.hosts.host import SessionOpenError
from clawhold.hosts.listing import Exchange, Listed
from tests.kit.puppet import Lister
from tests.kit.repository import Checkout


@pytest.fixture
def start():
    started = []

    def start(script="", **env):
        argv = ["sh", "-c", f"{script}\necho; read line"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started.append(child := subprocess.Popen(argv, env=env, **pipes))
        child.stdout.readline()
        return psutil.Process(child.pid)

    yield start
    for child in started:
        child.communicate()


@pytest.fixture
async def host(rig):
    host = await rig.start(Lister())
    host.listed = [Listed("desk", rig.workdir, 1, "Redesign")]
    return host


async def resume(hub):
    await hub.ask("/resume")
    return await hub.ask("1")


async def test_the_recap_runs_nothing_of_the_repositorys(rig, hub, host, tmp_path):
    script = """git init -qb topic; echo 1 > a; echo '* filter=f' > .gitattributes; git add .
        git -c user.name=n -c user.email=e commit -qm first; echo 2 > a; touch b c d e f g
        git config filter.f.clean 'touch ../ran; cat'; git config filter.f.required true
        git config core.fsmonitor 'touch ../ran'"""
    subprocess.run(["sh", "-ec", script], cwd=rig.workdir, check=True)
    key = "ghp_" + "a1B2c3" * 6
    host.exchange = Exchange(f"## New message from your owner\nuse {key}", "*Done*. " + "x " * 999)
    done, request, answer, checkout = (await resume(hub)).split("\n\n")
    assert "`Redesign`" in done
    assert request.startswith("Last request:\n> use ")
    assert key[4:] not in request
    assert answer.startswith("Last answer:\n> \\*Done\\*. x")
    assert len(answer) < 320
    assert checkout == "Branch: `topic`\nNot committed (7): `a`, `b`, `c`, `d`, `e`, `f`, …"
    await rig.agent.attach("desk")
    assert (await hub.reply()).text.split("\n\n")[1:] == [request, answer, checkout]
    assert not (tmp_path / "ran").exists()
    assert host.played == []


async def test_resume_offers_a_copy_or_to_close_it(rig, hub, host, start, monkeypatch):
    monkeypatch.setattr(desk, "_PATIENCE", 0.1)
    host.held["desk"] = [Holder(start("trap '' TERM"), may_be_ended=True)]
    await resume(hub)
    assert "1. Go on here in a copy\n2. Close it there" in (await hub.reply()).text
    await hub.ask("1")
    await rig.restart()
    assert (await rig.exchange("one")).turn.copies_session
    assert not (await rig.exchange("two")).turn.copies_session
    assert await host.holders("desk")
    assert "\n2. `Redesign`" in await hub.ask("/resume")
    await hub.ask("2")
    await hub.reply()
    assert await hub.ask("2") == "I closed it at the computer."
    assert not await host.holders("desk")


@pytest.mark.parametrize("meanwhile", ["moved on", "is shared"])
async def test_what_no_longer_holds_only_that_session_is_not_ended(
    rig, hub, host, start, meanwhile
):
    host.held["desk"] = [Holder(process := start(), may_be_ended=True)]
    await rig.agent.attach("desk")
    (await rig.begin("one")).emit(SessionOpenError("open"))
    assert "3. Close it there" in (await hub.reply()).text
    host.held["desk"] = [] if meanwhile == "moved on" else [Holder(process, may_be_ended=False)]
    assert ("ended nothing" if meanwhile == "moved on" else "could not") in await hub.ask("3")
    (await host.next()).emit(SessionOpenError("open"))
    assert "Close it there" not in (await hub.reply()).text
    assert process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads a start time from /proc")
def test_only_the_claude_that_wrote_its_record_may_be_ended(tmp_path, start):
    def verdicts(process, **changes):
        started = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[19]
        record = {"sessionId": "s", "pid": process.pid, "procStart": started}
        record |= {"startedAt": int(time.time() * 1000), **changes}
        (tmp_path / "sessions/1.json").write_text(json.dumps(record))
        return [each.may_be_ended for each in claude.holders(tmp_path, "s")]

    (tmp_path / "sessions").mkdir()
    assert verdicts(process := start()) == [True]
    assert verdicts(process, sessionId="other") == verdicts(process, startedAt=1) == []
    assert verdicts(process, procStart="7") == [False]
    assert verdicts(start(CLAWHOLD_TURN="t")) == verdicts(psutil.Process(os.getppid())) == [False]


@pytest.mark.parametrize("filler", [0, 2**18 - 300, 2**20])
def test_claudes_last_request_is_found_behind_long_output(tmp_path, filler):
    def said(who, content, **more):
        return json.dumps({"type": who, "message": {"content": content}, **more})

    lines = [
        *(said("user", "old"), said("assistant", "old answer"), said("user", "y" * 200)),
        said("user", [{"type": "tool_result", "content": "x" * filler}]),
        said("assistant", [{"type": "text", "text": "new answer"}]),
        *(said("user", "[Request interrupted by user]"), said("user", "sub", isSidechain=True)),
    ]
    (tmp_path / "projects/p").mkdir(parents=True)
    (tmp_path / "projects/p/s.jsonl").write_text("\n".join(lines))
    assert claude.last_exchange(tmp_path, "s") == ("y" * 200, "new answer")


async def test_a_forks_session_is_offered_only_once_it_is_the_main_one(rig, hub, host):
    Checkout(rig.workdir).begin()
    host.listed = []
    fork = await rig.begin("/fork docs")
    await hub.reply()
    fork.answer()
    await hub.reply()
    await rig.assert_quiet()
    with pytest.raises(ClawholdError, match="/threads"):
        await rig.agent.attach("session-1")
    for answer in ("/threads", "1", "1"):
        await hub.ask(answer)
    turn = (await rig.exchange("go on")).turn
    assert (turn.session, turn.workdir) == ("session-1", fork.turn.workdir)
    assert "· current" in await hub.ask("/resume")
    for answer in ("/threads", "1", "3"):
        await hub.ask(answer)
    assert not fork.turn.workdir.exists()
    assert (await rig.exchange("back")).turn.workdir == rig.workdir
    with rig.agent.stored() as store:
        assert store.opened.value == ()
