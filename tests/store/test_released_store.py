"""A store that the released version wrote goes on working. The dump says how it was made."""

import contextlib
import sqlite3
from pathlib import Path
from string import Template

from msgspec.structs import asdict

from clawhold import Action
from tests.kit.puppet import Puppet

DUMP = Template(Path(__file__).with_name("version_1.sql").read_text())


def put_in_place(rig, **ids):
    with rig.agent.stored() as store:
        script = DUMP.substitute(asdict(store.identity.value), **ids)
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
    put_in_place(rig, friend_chat=friend.id, friend=ann.id, group=group.id)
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
