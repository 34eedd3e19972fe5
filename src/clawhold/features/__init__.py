"""What plugs into the bridge. Each feature declares its own tools and commands."""

from clawhold.bridge.feature import Feature
from clawhold.features.messaging import Messaging
from clawhold.features.settings import SettingsInWords
from clawhold.features.undo.feature import Undo

FEATURES: tuple[type[Feature], ...] = (Undo, Messaging, SettingsInWords)
