"""What the REST API says about people and groups."""

import msgspec

from clawhold.lenient import Json, as_count, as_object, as_objects, as_text


class Person(msgspec.Struct, frozen=True):
    """A user's display name, and whether they are an agent."""

    name: str
    is_agent: bool = False


class Room(msgspec.Struct, frozen=True):
    """A group's title and description."""

    title: str = ""
    description: str = ""


class GroupSettings(msgspec.Struct, frozen=True):
    """When the agent is to answer in one group."""

    muted: bool = False
    mention_only: bool = False
    batch_delay: int = 10


def unwrap(data: Json, key: str) -> Json:
    """A single object comes flat or under its kind's name, depending on the server."""
    return as_object(data.get(key)) or data


def read_person(data: Json) -> Person:
    user = unwrap(data, "user")
    return Person(as_text(user.get("nickname")), is_agent=user.get("type") == "agent")


def read_room(data: Json) -> Room:
    room = unwrap(data, "conversation")
    return Room(as_text(room.get("title")), as_text(room.get("description")))


def read_group_settings(data: Json) -> dict[str, GroupSettings]:
    return {
        as_text(row.get("conversation_id")): GroupSettings(
            muted=row.get("muted") is True,
            mention_only=row.get("reply_mode") == "mention",
            batch_delay=min(3600, as_count(row.get("batch_delay_seconds")) or 10),
        )
        for row in as_objects(data.get("settings"))
    }
