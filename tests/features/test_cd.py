"""`/cd`: which folders it finds and opens, and what becomes of messages around it."""

import time

import pytest

from clawhold.features.cd import repositories
from clawhold.features.cd.repositories import Repositories
from clawhold.hosts.listing import Listed
from tests.kit.puppet import Lister

_REPOSITORIES = ("", "code/site", "code/Site-old", "code/api", "work2/api", ".dots", "a[1]", "cfg")


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "user"
    for name in (*_REPOSITORIES, "node_modules/lib", "../outside"):
        (home / name / ".git").mkdir(parents=True)
    for name in (".ssh", "code/site/docs", "cfg/clawhold/state"):
        (home / name).mkdir(parents=True)
    (home / "code/link").symlink_to(tmp_path / "outside")
    (home / "code/site/up").symlink_to(home)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("site", ["code/site"]),
        ("SIT", ["code/Site-old", "code/site"]),
        ("api", ["code/api", "work2/api"]),
        ("2/ap", ["work2/api"]),
        ("code/api/", ["code/api"]),
        ("docs", ["code/site/docs"]),
        ("../api", ["code/api"]),
        ("~/.dots", [".dots"]),
        ("keys", [".ssh"]),
        *((text, []) for text in ("dots", "lib", "link", "cfg", "up")),
        *((text, "home") for text in ("~", "~/", "/", "../..", "./up")),
        *((text, "private") for text in ("~/cfg", "~/cfg/clawhold/state")),
        *((text, "no_repository") for text in ("~/code", "./.git", "~/node_modules")),
        *((text, "missing") for text in ("~/none", "/\0", "/" + "x" * 900)),
        ("~/code/link", "outside"),
        ("~/a[1]", "odd_name"),
    ],
)
def test_what_a_text_names(home, text, expected):
    known = {home / ".ssh": "keys"}
    found = Repositories(home, [home / "cfg/clawhold"], known).find(text, home / "code/site")
    assert (found.objection or [str(f.relative_to(home)) for f in found.folders]) == expected


@pytest.mark.parametrize("limit", ["_MOST_FOLDERS", "_LONGEST_SEARCH"])
def test_a_search_that_is_cut_short_says_so(home, monkeypatch, limit):
    assert Repositories(home, [], {}).find("api", home).is_complete
    monkeypatch.setattr(repositories, limit, 0)
    assert Repositories(home, [], {}).find("api", home) == ([], None, False)


async def test_a_new_folder_is_confirmed_once_and_outlasts_a_restart(rig, hub, home):
    await rig.start(Lister())
    await rig.exchange("at first")
    assert "Open `~/code/site`?" in await hub.ask("/cd site")
    assert "I stay in" in await hub.ask("/deny")
    await hub.ask("/cd “~/code/site”")
    assert "new conversation in `~/code/site`" in await hub.ask("yes")
    await rig.restart()
    turn = (await rig.exchange("there")).turn
    assert (turn.workdir, turn.session) == (home / "code/site", None)
    assert "goes on with the conversation" in await hub.ask("/cd work")
    assert (await rig.exchange("back")).turn.session == "session-1"
    assert "`there` · `site`" in await hub.ask("/resume")
    hub.say("/cd site")
    assert "goes on with the conversation" in (await hub.reply()).text
    await rig.restart(host_commands=False)
    assert (await rig.exchange("/cd site")).turn.workdir == rig.workdir


async def test_a_bare_cd_lists_the_hosts_folders_too(rig, hub, home):
    host, now = await rig.start(Lister()), time.time()
    names = ("code/api", "code/site", "", ".ssh", "gone")
    host.listed = [Listed(name, home / name, now - 7300 / n) for n, name in enumerate(names, 1)]
    listed = (await hub.ask("/cd")).split("\n")[1:5]
    assert listed[0].endswith("work` · current")
    assert listed[1:] == ["2. `~/code/site` · 1 h ago", "3. `~/code/api` · 2 h ago", ""]
    assert "Open `~/code/api`?" in await hub.ask("3")
    assert (await rig.exchange("never mind")).turn.workdir == rig.workdir


async def test_messages_behind_a_cd_run_there_or_not_at_all(rig, hub, home):
    host = await rig.start(Lister(), projects={"api": home / "code/api"})
    running = await rig.begin("long")
    for text in ("/cd typo", "wipe it", "/cd site", "wipe that", "/cd api", "build"):
        hub.say(text)
    await hub.sync()
    running.answer()
    assert (await host.next()).turn.workdir == home / "code/api"
    said = "\n".join([(await hub.reply()).text for _ in range(7)])
    assert "did not run `wipe it`" in said
    assert "did not run `wipe that`" in said
    assert host.texts == ["long", "build"]
    assert len(rig.rows("SELECT * FROM inbox")) == 1


async def test_an_opened_folder_that_becomes_a_link_is_not_entered(rig, hub, home):
    host = await rig.start(Lister())
    await hub.ask("/cd site")
    await hub.ask("yes")
    (home / "code/site").rename(home / "code/moved")
    (home / "code/site").symlink_to(home)
    assert "no longer one of my folders" in await hub.ask("hello")
    assert host.texts == []
