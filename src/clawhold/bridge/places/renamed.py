"""What belongs to the workdir or a project goes along when that folder is renamed."""

import os
import shlex

from msgspec.structs import replace

from clawhold.bridge.options import Options
from clawhold.store.sessions import Session
from clawhold.store.store import Store
from clawhold.store.threads import PREFIX


def follow_renamed(chat_id: str, store: Store, options: Options) -> None:
    """At the start. A folder counts as renamed if it is gone, and the config has a new one for it.

    Waiting messages stay behind, so the owner is asked where those are to run.
    """
    last_start = store.fact("named_folders", dict[str, str], {})
    now = {name: str(folder) for name, folder in {"": options.workdir, **options.projects}.items()}
    before = last_start.value or {store.settings.value.project: store.sessions.get(chat_id).workdir}
    with store.transaction():
        for name, new in now.items():
            old = before.get(name) or new
            if not (old in now.values() or new in before.values() or os.path.lexists(old)):
                _move(chat_id, store, old, new)
        last_start.set(now)


def _move(chat_id: str, store: Store, old: str, new: str) -> None:
    def moved(session: Session) -> Session:
        command = session.resume_command.replace(shlex.quote(old), shlex.quote(new), 1)
        # It may be a wholly different folder, for which the owner has approved nothing.
        return replace(session.unapproved(), workdir=new, resume_command=command)

    store.sessions.rehouse(chat_id, old, moved)
    for number, record in store.threads.all().items():
        if record.workdir == old:
            store.threads.save(number, replace(record, workdir=new))
            store.sessions.rehouse(f"{PREFIX}{number}", old, moved)
    for schedule in store.schedules.soonest():
        if schedule.plan.folder == old:
            store.schedules.save(schedule._replace(plan=replace(schedule.plan, folder=new)))
