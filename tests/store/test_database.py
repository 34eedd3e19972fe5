import contextlib

import pytest

from clawhold.errors import StoreError
from clawhold.store.database import Database
from clawhold.store.schema import MIGRATIONS
from clawhold.store.sessions import TranscriptEntry
from clawhold.store.store import Store

LATER = (*MIGRATIONS, ("ALTER TABLE facts ADD COLUMN extra",))


@pytest.fixture
def path(tmp_path):
    with contextlib.closing(Database(tmp_path / "state.db")) as db:
        db.run("INSERT INTO facts VALUES ('greeted', 'true')")
        assert db.run("PRAGMA journal_mode") == [("wal",)]
    return tmp_path / "state.db"


def test_a_later_release_migrates_and_an_earlier_one_then_refuses(path):
    with contextlib.closing(Database(path, LATER)) as db:
        assert db.run("SELECT * FROM facts") == [("greeted", "true", None)]
    with pytest.raises(StoreError, match="newer clawhold"):
        Database(path)


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(StoreError):
        Database(path, (*LATER, ("NOT SQL",)))
    with contextlib.closing(Database(path)) as db:
        assert db.run("SELECT * FROM facts") == [("greeted", "true")]


def test_nothing_follows_from_a_transaction_that_was_rolled_back(path):
    done = []
    with contextlib.closing(Database(path)) as db:
        with contextlib.suppress(KeyError), db.transaction():
            db.run("DELETE FROM facts")
            db.after_commit(lambda: done.append("lost"))
            raise KeyError
        with db.transaction():
            db.after_commit(lambda: done.append(db.run("SELECT count(*) FROM facts")))
            assert done == []
    assert done == [[(1,)]]


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "state.db").write_text("not a database" * 100)
    with pytest.raises(StoreError, match=r"state\.db.*backup"):
        Database(path)
    assert path.read_text() == "not a database" * 100


def test_the_first_formats_transcript_and_ids_are_kept(tmp_path):
    db = Database(tmp_path / "state.db", MIGRATIONS[:1])
    db.run("INSERT INTO transcript (chat_id, entry) VALUES ('chat', 'old')")
    db.run("INSERT INTO handled (message_id, sent_at) VALUES ('seen', 1)")
    db.close()
    store = Store(tmp_path / "state.db")
    store.sessions.extend_transcript("chat", [TranscriptEntry("new", "id")])
    assert store.sessions.transcript("chat") == ["old", "new"]
    store.trim_guests_ids(keep=0)
    assert not store.inbox.mark_handled("seen", 1)
    store.close()
