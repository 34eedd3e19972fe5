"""What plugs into the bridge. Each feature declares its own tools and commands."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from clawhold.bridge.plugin import (
    Awake,
    ChatSettings,
    Feature,
    Job,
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
from clawhold.features.branch import Branch
from clawhold.features.cd.feature import ChangeFolder
from clawhold.features.images import MarkdownImages
from clawhold.features.messaging import Messaging
from clawhold.features.models import Models
from clawhold.features.notes import ChangedNotes
from clawhold.features.own_commands import OwnCommand, OwnCommands
from clawhold.features.permissions import ProjectPermissions
from clawhold.features.schedules.dispatch import Dispatcher
from clawhold.features.schedules.feature import Scheduling
from clawhold.features.schedules.runs import ScheduledRuns
from clawhold.features.sessions import Resume
from clawhold.features.settings import SettingsInWords
from clawhold.features.shell import Shell
from clawhold.features.show import ShowFile
from clawhold.features.slash_commands import FindCommand, SlashCommands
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
from clawhold.features.undo.tally import ClosingLine
from clawhold.features.undo.turns import Turns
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
    find_command: FindCommand,
    admit: Callable[[Job], Awaitable[None]],
    own_commands: Mapping[str, OwnCommand],
) -> list[Feature]:
    """Each gets the few parts that it uses. The order is that of `/commands`."""
    line = questions.line
    background = BackgroundTasks(line, store, threads, settings, tasks, awake, state / "tasks")
    dispatcher = Dispatcher(line, store, threads, tasks, link, limits.waiting)
    schedules = Scheduling(line, store, dispatcher)
    snapshots = Snapshots(History(state / "snapshots", [state, *uploads.private]), log)
    images = MarkdownImages(line, threads, uploads, tasks)

    async def admit_command(job: Job) -> None:
        await admit(job)
        await turns.until_recorded(Path(job.place.workdir))

    shell = Shell(
        line=line, store=store, threads=threads, settings=settings, lookups=lookups,
        uploads=uploads, tasks=tasks, awake=awake, admit=admit_command, folder=state / "sh",
    )  # fmt: skip
    worktrees = state.parent.parent / "worktrees" / state.name

    def is_worked_in(folder: Path) -> bool:
        return background.works_in(folder) or shell.works_in(folder)

    turns = Turns(snapshots, store, tasks, is_worked_in)
    unseen = UnseenFiles(questions, store, threads, tasks, options, state / "attachments")
    finishing = Finishing(threads, settings, store, room, is_worked_in, unseen.settle_in)
    return [
        Undo(snapshots, turns, store, threads, settings, uploads),
        ClosingLine(snapshots, turns, line, tasks, threads),
        Branch(line, threads),
        ChangedNotes(line, options.workdir),
        unseen,
        images,
        Messaging(line, uploads, images),
        SettingsInWords(settings),
        Opening(line, threads, pause, tasks, worktrees, limits.waiting),
        Listing(threads, sessions, questions, finishing),
        Resume(settings, sessions, log),
        ChangeFolder(settings, sessions, threads, store, [state, *uploads.private], log),
        Models(settings, store, pause, log),
        ProjectPermissions(settings, store),
        SlashCommands(settings, store, pause, lookups, find_command),
        UsageReport(line, store, settings, threads, pause),
        shell,
        ShowFile(uploads, threads, store),
        TaskList([shell.ongoing, background.ongoing, schedules.ongoing]),
        background,
        schedules,
        ScheduledRuns(line, store, threads, settings, tasks, state / "checks"),
        Social(Calls(link.account, lookups, line, store, uploads, threads), is_on=options.social),
        *([OwnCommands(own_commands, find_command, line, lookups, log)] if own_commands else []),
    ]
