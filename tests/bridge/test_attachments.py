"""Files and quotes on their way to the model."""

import asyncio
import json
import os
import stat

import pytest

from tests.kit.samples import PNG


def described(played):
    return next(json.loads(line) for line in played.prompt.split("\n") if "attachments" in line)


async def test_images_come_as_images_and_other_files_by_path(rig, hub, puppet):
    files = [hub.attachment("shot.jpg", PNG), hub.attachment("fake.png", b"just text")]
    played = await rig.exchange(*files)
    shot, fake = played.turn.files
    assert (shot.image_type, fake.image_type) == ("image/png", None)
    assert fake.path.read_bytes() == b"just text"
    assert stat.S_IMODE(fake.path.stat().st_mode) == 0o600
    assert described(played)["attachments"][1] == {"name": "fake.png", "path": str(fake.path)}
    assert all(body["authorization"] is None for path, body in hub.requests if "/media/" in path)


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [
        ("../../state.db", "1-state.db"),
        ("C:\\Users\\me\\My Notes.txt", "1-My_Notes.txt"),
        ("-rf $(x)\n\0.sh", "1-rf_x_.sh"),
        ("..", "1-file"),
        ("报告" * 100 + ".pdf", "1-" + "报告" * 19 + ".pdf"),
    ],
)
async def test_a_file_gets_a_safe_name_in_a_private_folder(rig, hub, puppet, name, saved_as):
    [file] = (await rig.exchange(hub.attachment("a", b"a") | {"name": name})).turn.files
    assert file.path.name == saved_as
    assert file.path.parent.parent == rig.agent.home.folder / "attachments"


async def test_a_failed_download_is_told_to_the_model(rig, hub, puppet):
    played = await rig.exchange("see", {"kind": "file", "url": f"{hub.url}/media/gone"})
    assert "could not be downloaded" in described(played)["attachments"][0]["problem"]
    assert played.turn.files == []


async def test_a_recall_during_the_download_ends_it(rig, hub, puppet):
    await rig.exchange("hello")
    hub.switches.rest_gate = asyncio.Event()
    sent = hub.say(hub.attachment("a.txt", b"a"))
    await hub.until(lambda: hub.requests[-1][0].startswith("/media/"))
    hub.recall(sent)
    await rig.assert_quiet()
    assert puppet.texts == ["hello"]


async def test_a_quoted_message_is_context(rig, hub, puppet):
    played = await rig.exchange("why?", quote=(hub.agent.user, "Because."))
    assert '{"quoting": {"from": "you", "text": "Because."}}' in played.prompt


async def test_of_a_guests_files_only_images_are_fetched(rig, hub):
    await rig.start(friends=True, transcribe=["cat"])
    files = [hub.attachment(*file) for file in [("a.png", PNG), ("b.sh", b"b"), ("c.mp3", b"c")]]
    played = await rig.exchange(*files, chat=hub.add_friend("Sam"))
    assert [file.image_type for file in played.turn.files] == ["image/png"]
    assert sum("/media/" in path for path, _ in hub.requests) == 1


async def test_old_attachments_are_pruned(rig, hub, puppet):
    old, new = [(await rig.exchange(hub.attachment("a", b"a"))).turn.files[0].path for _ in "12"]
    os.utime(old.parent, (0, 0))
    await rig.restart()
    assert (old.exists(), new.exists()) == (False, True)


@pytest.mark.parametrize(("who", "shown"), [("owner", 3), ("guest", 1)])
async def test_images_beyond_a_turns_budget_are_not_shown(rig, hub, who, shown):
    await rig.start(friends=True)
    image = hub.attachment("big.png", PNG + bytes(6 * 2**20))
    chat = hub.add_friend("Sam") if who == "guest" else None
    played = await rig.exchange(*[image] * 4, chat=chat)
    assert sum(bool(file.image_type) for file in played.turn.files) == shown
    assert played.prompt.count("images are too large") == 4 - shown
