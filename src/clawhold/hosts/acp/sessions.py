"""An ACP agent's sessions, where it offers `session/list`."""

from datetime import datetime
from pathlib import Path

import acp

from clawhold.hosts.listing import Listed

_MOST_PAGES = 20


async def list_sessions(agent: acp.Agent, folder: Path | None) -> list[Listed]:
    """Without a folder, all that the agent will tell of."""
    found: list[Listed] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await agent.list_sessions(cwd=str(folder) if folder else None, cursor=cursor)
        found += [
            Listed(each.session_id, Path(each.cwd), _seconds(each.updated_at), each.title or "")
            for each in page.sessions
        ]
        if not (cursor := page.next_cursor):
            break
    return found


def _seconds(timestamp: str | None) -> float:
    try:
        return datetime.fromisoformat(timestamp or "").timestamp()
    except ValueError:
        return 0
