"""What plugs into the bridge. Each feature declares its own tools and commands."""

import logging
from collections.abc import Mapping
from pathlib import Path

from clawhold.bridge.plugin import (
    Awake,
    ChatSettings,
    Feature,
    Limits,
    Lookups,
    Options,
    OwnerSessions,
    Questions,
    Room,
    Tasks,
    Threads,
    Uploads,
    UsagePause,
)
from clawhold.features.messaging import Messaging
from clawhold.features.models import Models
from clawhold.features.notes import ChangedNotes
from clawhold.features.own_commands import OwnCommand, OwnCommands
from clawhold.features.schedules.dispatch import Dispatcher
from clawhold.features.schedules.feature import Scheduling
from clawhold.features.schedules.runs import ScheduledRuns
from clawhold.features.sessions import Resume
from clawhold.features.settings import SettingsInWords
from clawhold.features.slash_commands import SlashCommands
from clawhold.features.social.calls import Calls
from clawhold.features.social.feature import Social
from clawhold.features.task_list import TaskList
from clawhold.features.tasks.feature import BackgroundTasks
from clawhold.features.threads.finishing import Finishing
from clawhold.features.threads.listing import Listing
from clawhold.features.threads.opening import Opening
from clawhold.features.undo.feature import Undo
from clawhold.features.undo.history import History
from clawhold.features.undo.snapshots import Snapshots
from clawhold.features.unseen.feature import UnseenFiles
from clawhold.features.usage import UsageReport
from clawhold.link.link import Link
from clawhold.store.store import Store


def make_features(
    *,
    store: Store,
    tasks: Tasks,
    options: Options,
    limits: Limits,
    link: Link,
    lookups: Lookups,
    questions: Questions,
    uploads: Uploads,
    settings: ChatSettings,
    sessions: OwnerSessions,
    threads: Threads,
    room: Room,
    pause: UsagePause,
    awake: Awake,
    state: Path,
    log: logging.Logger,
    own_commands: Mapping[str, OwnCommand],
) -> list[Feature]:
    """Each gets the few parts that it uses. The order is that of `/help`."""
    line = questions.line
    background = BackgroundTasks(line, store, threads, settings, tasks, awake, state / "tasks")
    dispatcher = Dispatcher(line, store, threads, tasks, link, limits.waiting)
    schedules = Scheduling(line, store, dispatcher)
    snapshots = Snapshots(History(state / "snapshots", [state, *uploads.private]), log)
    worktrees = state.parent.parent / "worktrees" / state.name
    finishing = Finishing(threads, settings, store, room, background.works_in)
    return [
        Undo(snapshots, store, settings, uploads, tasks, background.works_in),
        ChangedNotes(line, options.workdir),
        UnseenFiles(questions, store, threads, tasks, options, state / "attachments"),
        Messaging(line, uploads),
        SettingsInWords(settings),
        Opening(line, threads, tasks, worktrees, limits.waiting),
        Listing(threads, sessions, questions, finishing),
        Resume(settings, sessions, log),
        Models(settings, store, pause, log),
        SlashCommands(settings, pause, lookups),
        UsageReport(line, store, settings, threads, pause),
        TaskList([background.ongoing, schedules.ongoing]),
        background,
        schedules,
        ScheduledRuns(line, store, threads, settings, tasks, state / "checks"),
        Social(Calls(link.account, lookups, line, store, uploads), is_on=options.social),
        *([OwnCommands(own_commands, line, lookups, log)] if own_commands else []),
    ]
