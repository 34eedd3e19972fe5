"""The persona and the notes: odd files among them, their limits, and who gets to see them."""

import os
import tracemalloc

import pytest


@pytest.fixture
def notes(rig):
    (folder := rig.workdir / "clawchat/memory").mkdir(parents=True)
    return folder


def sparse_file(path):
    with path.open("wb") as file:
        file.write(b"x" * 20_000)
        file.truncate(2**30)


@pytest.mark.parametrize("name", ["odd.md", "../agent.md"])
@pytest.mark.parametrize(
    ("make", "told"),
    [
        (os.mkfifo, "could not be read"),
        (os.mkdir, "could not be read"),
        (lambda path: path.symlink_to("/dev/zero"), "could not be read"),
        (lambda path: path.symlink_to(path), "could not be read"),
        (sparse_file, "(cut here)"),
    ],
)
async def test_an_odd_file_holds_nothing_up(rig, puppet, notes, name, make, told):
    (notes / "owner.md").write_text("Likes tea.")
    make(notes / name)
    tracemalloc.start()
    instructions = (await rig.exchange("hi")).turn.instructions
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "Likes tea." in instructions
    assert told in instructions
    assert peak < 2**24


@pytest.mark.parametrize(("length", "left_out"), [(10, 801), (10_000, 996)])
async def test_notes_share_a_limit_and_the_model_is_told(rig, puppet, notes, length, left_out):
    (notes / "owner.md").write_text("Likes tea.")
    os.utime(notes / "owner.md", (0, 0))
    for number in range(1000):
        (note := notes / f"{number}.md").write_text(f"<{number}>".ljust(length, "x"))
        os.utime(note, (number, number))
    instructions = (await rig.exchange("hi")).turn.instructions
    assert "Likes tea." in instructions
    assert "<999>" in instructions
    assert f'room: {left_out}. The newest are ["{left_out - 1}.md"' in instructions
    assert len(instructions) < 52_000


@pytest.mark.parametrize(
    ("target", "link", "is_shared"),
    [
        ("../outside.md", os.symlink, False),
        ("../outside.md", os.link, False),
        ("clawchat/memory/owner.md", os.symlink, False),
        (".private.md", os.symlink, False),
        ("keys.txt", os.symlink, False),
        ("PERSONA.md", os.symlink, True),
    ],
)
async def test_a_linked_persona_shows_guests_nothing_private(
    rig, hub, notes, target, link, is_shared
):
    (rig.workdir / target).write_text("A patient owl.")
    link(rig.workdir / target, notes.parent / "agent.md")
    await rig.start(friends=True)
    leads_away = link is os.symlink and target.startswith(".")
    owners = (await rig.exchange("hi")).turn.instructions
    assert ("persona\nA patient owl." in owners) != leads_away
    guests = await rig.exchange("hi", chat=hub.add_friend("Sam"))
    assert ("A patient owl." in guests.turn.full_prompt) == is_shared


async def test_nor_does_a_linked_folder(rig, hub):
    (outside := rig.workdir.parent / "outside").mkdir()
    (outside / "agent.md").write_text("A patient owl.")
    (rig.workdir / "clawchat").symlink_to(outside)
    await rig.start(friends=True)
    assert "owl" not in (await rig.exchange("hi", chat=hub.add_friend("Sam"))).turn.full_prompt
