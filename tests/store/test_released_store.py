"""Stores that released versions wrote go on working. Each dump says how it was made."""

import asyncio
import contextlib
import json
import sqlite3
from pathlib import Path
from string import Template

from msgspec.structs import asdict

from clawhold import Action, Model
from tests.kit.puppet import Puppet


def put_in_place(rig, version, **ids):
    dump = Template(Path(__file__).with_name(f"version_{version}.sql").read_text())
    with rig.agent.stored() as store:
        script = dump.substitute(asdict(store.identity.value), **ids)
    rig.agent.home.database.unlink()
    with contextlib.closing(sqlite3.connect(rig.agent.home.database)) as db, db:
        db.executescript(script)
        for table in ("inbox", "transcript"):  # Or they would be pruned once the dump is old.
            db.execute(f"UPDATE {table} SET created_at = strftime('%s')")


async def test_all_that_version_1_stored_goes_on_working(rig, hub):
    friend = hub.add_friend("Ann")
    ann = friend.members[0]
    group = hub.add_group("Team", ann)
    hub.configure(group, reply_mode="mention", batch_delay=1)
    put_in_place(rig, 1, friend_chat=friend.id, friend=ann.id, group=group.id)
    assert rig.rows("PRAGMA user_version") == [(1,)]

    options = {"friends": True, "groups": True, "projects": {"root": Path("/")}}
    host = await rig.start(Puppet(mounts_tools=True), **options)
    assert (await hub.reply()).text == "an unconfirmed reply"
    assert "was interrupted" in (await hub.reply()).text
    played = await host.next()
    assert (played.turn.session, played.turn.workdir) == ("session-1", Path("/"))
    assert "was interrupted" in played.prompt
    assert await played.turn.owner.approve(Action("run", "make"))
    played.answer("one")
    assert (await hub.reply()).text == "one"
    assert (await hub.reply()).text.startswith("- /stop")
    (await host.next()).answer("two")
    assert (await hub.reply()).text == "two"
    assert host.texts == ["waiting one", "waiting two"]

    played = await rig.exchange(hub.agent.user, "when?", chat=group, sender=ann)
    assert "lunch is at noon" in played.prompt
    await rig.restart(Puppet(remembers=False))
    assert "my word is quince" in (await rig.exchange("my word?", chat=friend)).prompt


class Coder(Puppet):
    mounts_tools = is_coding_agent = takes_model = True

    async def models(self):
        return [Model("big", "Big", ["low", "high"])]


async def test_all_that_version_5_stored_goes_on_working(rig, hub):
    friend = hub.add_friend("Ann")
    ann = friend.members[0]
    group = hub.add_group("Team", ann)
    ids = {"friend_chat": friend.id, "friend": ann.id, "group": group.id}
    put_in_place(rig, 5, workdir=rig.workdir, **ids)
    # The store is still in its old format here. Nothing must come due, however old the dump is.
    rig.rows("UPDATE schedules SET due = strftime('%s') + 3600 * id")

    def said():
        return [sent.text for sent in hub.sent]

    host = await rig.start(Coder(), friends=True, groups=True, progress="off", timezone="UTC")
    played = await host.next()
    turn = played.turn
    assert (turn.text, turn.session, turn.workdir) == ("waiting one", "owners-session", rig.workdir)
    assert (turn.model, turn.effort) == ("big", "high")
    assert "was interrupted" in played.prompt
    assert '"name": "build"' in played.prompt
    assert "exit code 3" in played.prompt
    approved_before = Action("run", "make", folder=Path("/"))
    assert await asyncio.wait_for(turn.owner.approve(approved_before), 20)
    played.answer("one")
    played = await host.next()
    assert (played.text, played.turn.session, played.turn.model) == ("waiting two", None, "big")
    played.answer("two")
    while (await hub.reply()).text != "two":
        pass

    # The reply to /stop may pass the others, so it has no fixed place.
    assert sum(text.startswith("Nothing is running.") for text in said()) == 1
    in_order = [
        "an unconfirmed reply",
        "In the group `Team` I am starting a new conversation.",
        "was interrupted",
        "were not started again: `server`",
        "There is no snapshot of the last turn.",
        "- /stop",
        "OK, starting a new conversation.",
    ]
    rest = iter(said())
    assert [words for words in in_order if not any(words in text for text in rest)] == []

    def receipts():
        return [frame for frame in hub.frames if frame["event"] == "message.reaction"]

    [receipt] = await hub.until(lambda: [f for f in receipts() if f["chat_id"] == group.id])
    assert receipt["payload"]["emoji"] == "✅"

    listing = await hub.ask("/tasks")
    assert "Run the tests" in listing
    assert "every day, at 09:00" in listing
    assert "`Call Sam`: a reminder" in listing
    played = await rig.begin("what became of the tasks?")
    tasks = map(json.loads, (await played.call("list_tasks")).splitlines())
    states = {task["name"]: task["state"] for task in tasks}
    assert states == {"server": "ended by clawhold's restart", "build": "exit code 3"}
    played.answer()
    await hub.reply()
    assert (await rig.exchange("hello again", chat=friend)).turn.session == "session-1"
    assert host.texts == ["waiting one", "waiting two", "what became of the tasks?", "hello again"]
