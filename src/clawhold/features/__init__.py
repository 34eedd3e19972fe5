"""What plugs into the bridge. Each feature declares its own tools and commands."""

from clawhold.bridge.feature import Feature
from clawhold.features.messaging import Messaging
from clawhold.features.models import Models
from clawhold.features.notes import ChangedNotes
from clawhold.features.schedules.feature import Scheduling
from clawhold.features.sessions import Resume
from clawhold.features.settings import SettingsInWords
from clawhold.features.slash_commands import SlashCommands
from clawhold.features.social.feature import Social
from clawhold.features.task_list import TaskList
from clawhold.features.tasks.feature import BackgroundTasks
from clawhold.features.undo.feature import Undo
from clawhold.features.unseen.feature import UnseenFiles
from clawhold.features.usage import UsageReport
from clawhold.features.word_for_owner import WordForOwner

FEATURES: tuple[type[Feature], ...] = (
    Undo,
    ChangedNotes,
    UnseenFiles,
    Messaging,
    SettingsInWords,
    Resume,
    Models,
    SlashCommands,
    UsageReport,
    TaskList,
    BackgroundTasks,
    Scheduling,
    Social,
    WordForOwner,
)
