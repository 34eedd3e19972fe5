"""What the REST API says about people and groups."""

import msgspec

from clawhold.lenient import Json, as_count, as_object, as_objects, as_text

LONGEST_NAME = 100
_LONGEST_DESCRIPTION = 3000
_MOST_MEMBERS = 100
"""Each one's name takes a request."""


class Person(msgspec.Struct, frozen=True):
    """A user's display name, and what they are. After a failed look-up that is not known."""

    name: str = ""
    is_agent: bool = False
    is_human: bool = False


class Room(msgspec.Struct, frozen=True):
    """A group's title and description, and its members' ids."""

    title: str = ""
    description: str = ""
    member_ids: tuple[str, ...] = ()


class GroupSettings(msgspec.Struct, frozen=True):
    """When the agent is to answer in one group."""

    muted: bool = False
    mention_only: bool = False
    batch_delay: int = 10


class _SettingsRow(msgspec.Struct):
    """One group's settings, as the server sends them."""

    conversation_id: str
    muted: bool = False
    reply_mode: str = "all"
    batch_delay_seconds: object = None


def unwrap(data: Json, key: str) -> Json:
    """A single object comes flat or under its kind's name, depending on the server."""
    return as_object(data.get(key)) or data


def read_person(data: Json) -> Person:
    user = unwrap(data, "user")
    name, kind = as_text(user.get("nickname"))[:LONGEST_NAME], as_text(user.get("type"))
    return Person(name, is_agent=kind == "agent", is_human=kind not in ("", "agent"))


def read_room(data: Json) -> Room:
    room = unwrap(data, "conversation")
    title, description = as_text(room.get("title")), as_text(room.get("description"))
    members = as_objects(room.get("participants"))[:_MOST_MEMBERS]
    ids = (as_text(member.get(key)) for member in members for key in ("user_id", "id"))
    member_ids = dict.fromkeys(id_[:LONGEST_NAME] for id_ in ids if id_.startswith("usr_"))
    return Room(title[:LONGEST_NAME], description[:_LONGEST_DESCRIPTION], tuple(member_ids))


def read_group_settings(data: Json) -> dict[str, GroupSettings] | None:
    """None if the answer is misshapen: reading it leniently could lift a mute."""
    try:
        rows = msgspec.convert(data.get("settings"), list[_SettingsRow])
    except msgspec.ValidationError:
        return None
    return {
        row.conversation_id: GroupSettings(
            muted=row.muted,
            mention_only=row.reply_mode == "mention",
            batch_delay=min(3600, as_count(row.batch_delay_seconds) or 10),
        )
        for row in rows
    }
