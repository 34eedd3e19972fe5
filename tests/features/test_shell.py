"""`/sh` and `/show`: the owner at work with no model."""

import pytest

from clawhold.protocol.typography import as_typed
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet

PNG = b"\x89PNG\r\n\x1a\n...."


@pytest.fixture
async def host(rig):
    return await rig.start(Puppet(mounts_tools=True, is_coding_agent=True), friends=True)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("git commit —amend -m “it’s done…”", 'git commit --amend -m "it\'s done..."'),
        ("grep\u00a0–r ‘a b’ „c“", "grep -r 'a b' \"c\""),
        ("grep —count '—' \"“\" \\’", "grep --count '—' \"“\" \\’"),
        ("echo it's —", "echo it's --"),
    ],
)
def test_a_phones_punctuation_is_undone_unless_it_is_quoted(typed, meant):
    assert as_typed(typed) == meant


async def test_it_runs_beside_a_turn_and_the_next_turn_is_told(rig, hub, host, monkeypatch):
    monkeypatch.setenv("CLAWCHAT_TOKEN", "secret")
    (rig.workdir / "a b").write_text("\x1b[1mone\x1b[0m\n1%\r100%\nAPI_KEY=abcd1234efgh5678ijkl\n")
    played = await rig.begin("work")
    reply = await hub.ask("/Sh cat “a b”; echo x$CLAWCHAT_TOKEN >&2; exit 3")
    assert reply.startswith('`cat "a b"; echo x$CLAWCHAT_TOKEN >&2; exit 3` failed: `exit code 3`')
    assert "```\none\n100%\nAPI_KEY=abcd•••\nx\n```" in reply
    played.answer()
    await hub.reply()
    prompt = (await rig.exchange("and?")).prompt
    assert all(words in prompt for words in ("owner ran", "exit code 3", "100%", "abcd•••"))
    assert "owner ran" not in (await rig.exchange("again")).prompt


async def test_a_long_output_comes_as_its_end_and_a_file(rig, hub, host):
    reply = await hub.ask("/sh seq 500")
    assert reply.startswith("`seq 500` succeeded.\n```\n461\n")
    [file] = (await hub.reply()).fragments
    assert hub.media[file["url"]].split() == [b"%d" % n for n in range(1, 501)]


async def test_a_stop_ends_all_that_it_started_before_any_reply(rig, hub, host, sleepers):
    hub.say(f"/sh echo early; trap '' TERM; {sleepers.escaping}")
    await sleepers.until(6)
    assert ": running for" in await hub.ask("/status")
    await rig.begin("work")
    replies = [await hub.ask("/stop")]
    assert not sleepers.alive()
    replies += [(await hub.reply()).text for _ in range(2)]
    assert sorted(reply[:14] for reply in replies) == [
        "Stopped `echo ",
        "Stopped.",
        "```\nearly\n```",
    ]
    hub.say(f"/sh {sleepers.sleep}")
    await sleepers.until(1)
    assert await hub.ask("/stop") == f"Stopped `{sleepers.sleep}`."
    assert await hub.ask("/stop") == "Nothing is running."


async def test_it_never_runs_twice(rig, hub, host, sleepers):
    hub.deliver(frame := hub.message([f"/sh echo ran >> log; {sleepers.sleep}"]))
    await sleepers.until(1)
    hub.deliver(frame)
    await rig.restart()
    assert "will not run them again: `echo ran" in (await hub.reply()).text
    hub.deliver(frame)
    await rig.restart()
    assert await hub.ask("/sh cat log") == "`cat log` succeeded.\n```\nran\n```"
    assert not sleepers.alive()


async def test_it_does_not_run_late_or_when_a_replay_also_holds_its_stop(rig, hub, host):
    await rig.stop()
    hub.say("/sh touch stopped")
    hub.say("/stop")
    await rig.start()
    assert (await hub.reply()).text == "Stopped `touch stopped` before it began."
    frame = hub.message(["/sh touch late"])
    rig.rows("UPDATE facts SET value = CAST('0' AS BLOB) WHERE name = 'cutoff'")
    await rig.restart()
    hub.deliver(frame | {"emitted_at": frame["emitted_at"] - 3_630_000})
    assert "reached me 1 h 0 min late" in (await hub.reply()).text
    assert not {"stopped", "late"} & {file.name for file in rig.workdir.iterdir()}


async def test_only_the_owner_can_and_not_under_read_only(rig, hub, host):
    await rig.exchange("/sh touch made", chat=hub.add_friend("Ann"))
    await rig.exchange("/sh touch made", hub.attachment("note.txt", b"words"))
    await rig.restart(permissions="read-only")
    assert "read-only" in await hub.ask("/sh touch made")
    assert not (rig.workdir / "made").exists()


async def test_tasks_shows_its_output_so_far_and_ends_it(rig, hub, host, sleepers):
    hub.say(f"/sh echo halfway; {sleepers.sleep}")
    await eventually(lambda: list(rig.agent.home.folder.glob("sh/*")))
    await hub.ask("/tasks")
    assert "```\nhalfway\n```" in await hub.ask("1")
    assert (await hub.ask("yes")).startswith("Stopped `echo halfway")
    assert not sleepers.alive()


async def test_show_sends_a_picture_as_one_and_keeps_the_rules_for_files(rig, hub, host):
    (rig.workdir / "Ann’s shot.png").write_bytes(PNG)
    (rig.workdir / ".env").write_text("A=1")
    (outside := rig.workdir.parent / "outside").write_text("private")
    (rig.workdir / "link").symlink_to(outside)
    hub.say("/show “Ann’s shot.png”")
    [image] = (await hub.reply()).fragments
    assert (image["kind"], hub.media[image["url"]]) == ("image", PNG)
    for name in ("../outside", "link", str(outside), "~/.bashrc"):
        assert "Only files inside" in await hub.ask(f"/show {name}")
    assert "is not a file" in await hub.ask("/show missing")
    assert "looks like credentials" in await hub.ask("/show .env")
    assert await hub.ask("no") == "It was not sent."
    assert len(hub.media) == 1
    await hub.ask("/show .env")
    await hub.ask("/approve")
    assert b"A=1" in hub.media.values()
