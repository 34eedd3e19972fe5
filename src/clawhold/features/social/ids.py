"""The ids that the model names. They go into a URL's path, and must not lead elsewhere."""

import re
from typing import Annotated

from msgspec import Meta

from clawhold.errors import ToolError

Serial = Annotated[int, Meta(ge=1, le=2**63 - 1)]
"""The id of a moment or a comment."""

USER_ID = re.compile(r"usr_[A-Za-z0-9_-]{1,96}")
_GROUP_ID = re.compile(r"cnv_[A-Za-z0-9_-]{1,96}")


def user_path(user_id: str) -> str:
    if not USER_ID.fullmatch(user_id):
        raise ToolError("A person's id begins with usr_. Take it from list_friends or find_people.")
    return f"/v1/users/{user_id}"


def group_path(group_id: str) -> str:
    if not _GROUP_ID.fullmatch(group_id):
        raise ToolError("A group's id begins with cnv_. Take it from list_groups.")
    return f"/v1/conversations/{group_id}"
