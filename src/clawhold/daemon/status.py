"""An agent's state as plain data, from its store alone."""

from collections import Counter

from clawhold.lenient import Json
from clawhold.store.inbox import State
from clawhold.store.sessions import Session
from clawhold.store.store import Store
from clawhold.store.threads import PREFIX


def describe(store: Store | None) -> Json:
    """A running bridge fills in what only it knows: the connection, the host and each turn."""
    at_rest: Json = {"running": False, "connected": False, "host": None}
    if not store or not (identity := store.identity.value):
        return {"paired": False, **at_rest, "conversations": []}
    entries, unstarted = store.inbox.unfinished(), (State.HELD, State.WAITING)
    waiting = Counter(entry.item.chat_id for entry in entries if entry.state in unstarted)
    sessions = store.sessions.all()

    def conversation(chat_id: str) -> Json:
        session = sessions.get(chat_id, Session())
        return {
            "chat_id": chat_id,
            "is_owner_chat": chat_id == identity.owner_chat,
            "running_for": None,
            "asking_owner": False,
            "waiting": waiting[chat_id],
            "session": session.id or None,
            "resume_command": session.resume_command or None,
        }

    chats = (key for key in sessions if not key.startswith(PREFIX))
    chat_ids = [identity.owner_chat, *chats, *(entry.item.chat_id for entry in entries)]
    return {
        "paired": identity.has_tokens,
        "superseded": identity.is_superseded,
        "nickname": store.profile.value.name,
        "server": identity.server,
        **at_rest,
        "unsent": len(store.unsent.all()),
        "conversations": [conversation(chat_id) for chat_id in dict.fromkeys(chat_ids)],
    }
