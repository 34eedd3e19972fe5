"""`/sh` and `/show`: the owner at work with no model."""

import re
import time

import pytest

from clawhold.features.undo.history import History
from clawhold.protocol.typography import as_typed
from tests.kit.processes import eventually
from tests.kit.puppet import Puppet
from tests.kit.repository import Checkout

PNG = b"\x89PNG\r\n\x1a\n...."


@pytest.fixture
async def host(rig):
    return await rig.start(
        Puppet(mounts_tools=True, is_coding_agent=True, copies_sessions=True), friends=True
    )


@pytest.fixture
async def fork(rig, hub, host):
    """An idle fork's folder, and a message of its to quote."""
    Checkout(rig.workdir).begin()
    played = await rig.begin("/fork write docs")
    await hub.reply()
    played.answer()
    return played.turn.workdir, await hub.reply()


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


async def test_a_quote_leads_both_to_its_thread_whose_model_alone_is_told(rig, hub, fork):
    folder, message = fork
    hub.say("/sh echo zebra | tee made.txt", quote=message)
    reply = await hub.reply()
    assert reply.text.startswith("🌿 Fork 1\n\n`echo zebra | tee made.txt` succeeded.")
    assert ((folder / "made.txt").exists(), (rig.workdir / "made.txt").exists()) == (True, False)
    hub.say("/show made.txt", quote=reply)
    shown = await hub.reply()
    assert hub.media[shown.fragments[0]["url"]] == b"zebra\n"
    assert "made.txt" not in (await rig.exchange("and here?")).prompt
    prompt = (await rig.begin("and there?", quote=shown)).prompt
    assert all(words in prompt for words in ("owner ran", "zebra", "owner looked at"))


async def test_a_quoted_stop_ends_only_its_threads_command(rig, hub, fork, sleepers):
    _, message = fork
    turn, stopped = await rig.begin("work"), f"Stopped `{sleepers.sleep}`."
    hub.say(f"/sh {sleepers.sleep}")
    hub.say(f"/sh {sleepers.sleep}", quote=message)
    await sleepers.until(2)
    hub.say("/stop", quote=message)
    assert (await hub.reply()).text == f"🌿 Fork 1\n\n{stopped}"
    assert (len(sleepers.alive()), turn.is_over.is_set()) == (1, False)
    hub.say("/stop", quote=message)
    assert {(await hub.reply()).text for _ in range(2)} == {stopped, "Stopped."}
    assert not sleepers.alive()


async def test_a_forks_command_holds_its_folder_until_a_bare_stop(rig, hub, fork, sleepers):
    hub.say(f"/sh {sleepers.sleep}", quote=fork[1])
    await sleepers.until(1)
    await hub.ask("/threads")
    discard = re.search(r"(\d)\. Discard", await hub.ask("1"))[1]
    assert "may still run" in await hub.ask(discard)
    await hub.ask("no")
    assert await hub.ask("/stop") == f"🌿 Fork 1\n\nStopped `{sleepers.sleep}`."
    assert not sleepers.alive()
    await rig.assert_quiet()


async def test_a_forks_image_comes_from_its_folder_and_leads_back_to_it(rig, hub, fork):
    folder, message = fork
    (folder / "shot.png").write_bytes(PNG)
    (await rig.begin("show me", quote=message)).answer("![shot](shot.png)")
    await hub.until(lambda: any("url" in sent.fragments[0] for sent in hub.sent))
    image = next(sent for sent in hub.sent if "url" in sent.fragments[0])
    assert hub.media[image.fragments[0]["url"]] == PNG
    assert (await rig.begin("nice", quote=image)).turn.workdir == folder


async def test_a_name_is_the_owners_only_in_the_folder_that_has_it(rig, hub, host, fork):
    folder, message = fork
    host.own_commands = lambda there: {"btw", "fork", "threads"} if there == folder else ()
    for text in ("/btw why?", "/fork it", "/threads"):
        played = await rig.begin(text, quote=message)
        assert (played.turn.slash_text, played.turn.workdir) == (text, folder)
        played.answer()
        await hub.reply()
    assert "Fork 1" in await hub.ask("/threads")


async def test_a_command_right_after_a_turn_is_not_counted_as_its_work(rig, hub, host, monkeypatch):
    def as_in_a_large_folder(*arguments, take=History.end_stretch, **options):
        deadline = time.monotonic() + 0.5
        while time.monotonic() < deadline and not (rig.workdir / "made.txt").exists():
            time.sleep(0.01)
        take(*arguments, **options)

    Checkout(rig.workdir).begin()
    monkeypatch.setattr(History, "end_stretch", as_in_a_large_folder)
    await rig.exchange("only look")
    assert "succeeded" in await hub.ask("/sh echo zebra > made.txt")
    assert (await hub.ask("/diff")).startswith("The last turn changed no files")
