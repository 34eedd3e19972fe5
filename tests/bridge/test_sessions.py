"""`/resume`, `attach`, and the ways out when a session is open at the desk or a folder is gone."""

import shutil
import time

import pytest

from clawhold import Action, ClawholdError, HostError, Planning
from clawhold.hosts.host import SessionOpenError
from clawhold.hosts.listing import Listed
from clawhold.store.schedules import Plan
from tests.kit.puppet import Lister


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    return tmp_path / "site"


@pytest.fixture
async def host(rig, site):
    return await rig.start(Lister(), projects={"website": site})


async def resume(hub, words):
    lines = (await hub.ask("/resume")).split("\n")
    return await hub.ask(next(line for line in lines if words in line).partition(".")[0])


async def test_resume_lists_the_phones_and_the_desks_conversations(rig, hub, host, site):
    await rig.exchange("fix the\nlogin")
    await hub.ask("/new")
    await rig.exchange("write docs")
    now, prompt = time.time(), host.played[0].prompt
    host.listed = [
        Listed("session-1", rig.workdir, now - 9, prompt[:20], prompt),
        Listed("desk", site, now - 7300, "Redesign", "hello"),
        Listed("old", site, now - 3 * 86400, "", "## Before you go on\nx\n\n" + prompt),
        Listed("cut", site, 0, host.played[0].turn.full_prompt[:50]),
        Listed("elsewhere", site.parent, now, "Private"),
    ]
    assert (await hub.ask("/resume")).split("\n")[1:8] == [
        "1. `write docs` · `work` · just now · current",
        "2. `fix the login` · `work` · just now",
        "3. `Redesign` · `website` · 2 h ago",
        "4. `fix the login` · `website` · 3 d ago",
        "5. (no title) · `website`",
        "6. A new one in `work`",
        "7. A new one in `website`",
    ]
    assert "`Redesign`, in `website`" in await hub.ask("3")
    await rig.restart()
    turn = (await rig.exchange("go on")).turn
    assert (turn.session, turn.workdir) == ("desk", site)
    await resume(hub, "login` · `work")
    turn = (await rig.exchange("go on")).turn
    assert (turn.session, turn.workdir) == ("session-1", rig.workdir)


async def test_a_host_that_cannot_list_still_leaves_the_stored_ones(rig, hub, host):
    await rig.exchange("one")
    host.listed = HostError("broken")
    assert "could not list" in (listing := await hub.ask("/resume"))
    assert "1. `one`" in listing
    assert (await rig.exchange("never mind")).turn.session == "session-1"


async def test_approvals_plan_mode_and_the_stop_note_stay_with_their_session(rig, hub, host):
    played = await rig.begin("one")
    edit = Action("change", "x", paths=[rig.workdir / "x"])
    asking = rig.task.get_loop().create_task(played.turn.permit(edit))
    await hub.reply()
    hub.say("/approve edits")
    await asking
    played.emit(Planning(is_on=True))
    await hub.sync()
    await hub.ask("/stop")

    async def state():
        played = await rig.exchange("next")
        return played.turn.permissions, played.turn.is_planning, "stopped" in played.prompt

    await resume(hub, "new one in `website`")
    assert await state() == ("ask", False, False)
    await resume(hub, "`one`")
    assert await state() == ("edits", True, True)
    await resume(hub, "`next`")
    await hub.ask("/new")
    await resume(hub, "`one`")
    assert await state() == ("ask", True, False)


async def test_attach_follows_a_session_to_its_folder_or_refuses(rig, host, site, monkeypatch):
    (other := site.with_name("other")).mkdir()
    (site / "src").mkdir()
    host.listed = [Listed("old", site, 1), Listed("new", site, 2), Listed("foreign", other, 3)]
    monkeypatch.chdir(other)
    for session in ("foreign", None):
        with pytest.raises(ClawholdError, match="neither the workdir nor a project"):
            await rig.agent.attach(session)
    monkeypatch.chdir(rig.workdir)
    with pytest.raises(ClawholdError, match="lists no session"):
        await rig.agent.attach()
    monkeypatch.chdir(site / "src")
    assert await rig.agent.attach() is None
    assert await rig.agent.attach("old") == "new"
    turn = (await rig.exchange("hi")).turn
    assert (turn.session, turn.workdir) == ("old", site)


@pytest.mark.parametrize(("answer", "copies"), [("1", True), ("/approve", True), ("2", False)])
async def test_a_session_that_is_open_at_the_desk_loses_no_message(rig, hub, host, answer, copies):
    await rig.exchange("one")
    played = await rig.begin("two")
    hub.say("three")
    await hub.sync()
    played.emit(SessionOpenError("open"))
    assert "in a copy" in (await hub.reply()).text
    await rig.restart()
    (await host.next()).emit(SessionOpenError("open"))
    assert "in a copy" in (await hub.reply()).text
    played = await rig.exchange(answer)
    assert (played.text, played.turn.copies_session) == ("two", copies)
    played = await host.next()
    assert (played.text, played.turn.copies_session) == ("three", False)


async def test_stop_drops_a_message_that_waits_for_the_desk(rig, hub, host):
    (await rig.begin("one")).emit(SessionOpenError("open"))
    await hub.reply()
    assert await hub.ask("/stop") == "Stopped."
    assert (await rig.exchange("two")).text == "two"
    assert host.texts == ["one", "two"]


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_message_for_a_deleted_project_waits_for_a_choice(rig, hub, host, site, restarts):
    await resume(hub, "new one in `website`")
    site.rmdir()
    if restarts:
        await rig.restart()
    assert "1. Go on in `work`\n2. Create it again" in await hub.ask("one")
    assert "is gone" in await hub.ask("two")
    played = await rig.exchange("1")
    assert (played.text, played.turn.workdir) == ("one", rig.workdir)
    assert (await host.next()).text == "two"


async def test_new_leaves_a_deleted_project(rig, hub, host, site):
    await resume(hub, "new one in `website`")
    site.rmdir()
    await hub.ask("delete everything here")
    assert "did not run `delete everything here`" in await hub.ask("/new")
    assert "back in `work`" in (await hub.reply()).text
    assert (await rig.exchange("hello")).turn.workdir == rig.workdir
    assert host.texts == ["hello"]


async def test_a_deleted_workdir_can_be_created_again_after_a_restart(rig, hub):
    await rig.start()
    shutil.rmtree(rig.workdir)
    await rig.restart()
    rig.workdir.write_text("in the way")
    assert "1. Create it again" in await hub.ask("one")
    assert "could not create" in await hub.ask("1")
    await hub.reply()
    rig.workdir.unlink()
    assert (await rig.exchange("1")).text == "one"
    assert rig.workdir.is_dir()


@pytest.mark.parametrize("in_use", ["work", "website"])
async def test_renamed_folders_keep_their_conversations(rig, hub, host, site, tmp_path, in_use):
    sessions = {}
    for number, name in enumerate(sorted(["work", "website"], key=in_use.__eq__), 1):
        await resume(hub, f"new one in `{name}`")
        await rig.exchange("hello")
        sessions[name] = f"session-{number}"
    await rig.stop()
    with rig.agent.stored() as store:
        store.schedules.add(time.time() + 999, Plan("report", folder=str(site)))
        store.sessions.update(store.identity.value.owner_chat, allows_edits=True)
    new = {"work": rig.workdir.rename(tmp_path / "a"), "website": site.rename(tmp_path / "b")}
    await rig.start(workdir=new["work"], projects={"website": new["website"]})
    turn = (await rig.exchange("again")).turn
    assert (turn.session, turn.workdir, turn.permissions) == (sessions[in_use], new[in_use], "ask")
    for name, folder in new.items():
        await hub.ask(f"/cd {folder}")
        assert (await rig.exchange("again")).turn.session == sessions[name]
    with rig.agent.stored() as store:
        assert store.schedules.find(1).plan.folder == str(new["website"])


async def test_another_workdir_is_no_rename_while_the_old_one_is_there(rig, hub, host, tmp_path):
    await rig.exchange("hello")
    (other := tmp_path / "other").mkdir()
    await rig.restart(workdir=other)
    assert (await rig.exchange("hello")).turn.session is None


async def test_a_project_that_was_deleted_does_not_pass_for_the_workdir(rig, hub, host, site):
    await resume(hub, "new one in `website`")
    await rig.exchange("hello")
    site.rmdir()
    await rig.restart(projects={})
    assert (await rig.exchange("hello")).turn.session is None


async def test_a_renamed_folders_own_conversation_stays_ahead(rig, hub, host, tmp_path):
    for folder in (tmp_path / "new", rig.workdir):
        folder.mkdir(exist_ok=True)
        await rig.restart(workdir=folder)
        await rig.exchange(f"hello {folder.name}")
    await rig.stop()
    shutil.rmtree(rig.workdir)
    await rig.start(workdir=tmp_path / "new")
    assert (await rig.exchange("again")).turn.session == "session-1"
    assert "`hello work` · `new`" in await hub.ask("/resume")
