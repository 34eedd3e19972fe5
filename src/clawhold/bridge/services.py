"""What all of one agent's conversations share."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from clawhold.bridge.addressing import LastWords
from clawhold.bridge.awake import Awake
from clawhold.bridge.feature_set import FeatureSet
from clawhold.bridge.gate import Gate
from clawhold.bridge.guests.caps import GuestCaps
from clawhold.bridge.host_choice import HostChoice
from clawhold.bridge.local_time import in_words, zone_of
from clawhold.bridge.long_texts import LongTexts
from clawhold.bridge.lookups import Latch, Lookups
from clawhold.bridge.options import Limits, Options
from clawhold.bridge.outbox import Outbox
from clawhold.bridge.questions.menu import Menu
from clawhold.bridge.settings import ChatSettings
from clawhold.bridge.tasks import Tasks
from clawhold.bridge.toolbox import Toolbox
from clawhold.bridge.usage_pause import UsagePause
from clawhold.commands.phrasebook import Phrasebook
from clawhold.hosts.host import Host
from clawhold.link.account import Account
from clawhold.link.link import Link
from clawhold.link.pace import Pace
from clawhold.protocol.messages import Me
from clawhold.store.sessions import Place
from clawhold.store.store import Store


@dataclass(kw_only=True)
class Services:
    """One agent's collaborators. Each keeps its own state, and none is ever replaced."""

    hosts: HostChoice
    store: Store
    account: Account
    link: Link
    options: Options
    limits: Limits
    pace: Pace
    log: logging.Logger
    folder: Path
    """The agent's own state."""
    private: Sequence[Path]
    """Folders from which no file may be sent."""
    tier: str

    def __post_init__(self) -> None:
        self.tasks = Tasks()
        self.awake = Awake(self.tasks)
        long_texts = LongTexts(self.account, self.folder, self.limits, lambda: self.phrases)
        self.outbox = Outbox(self.store, self.link, long_texts, self.tasks, self.pace, self.log)
        self.lookups = Lookups(self.account, self.store, self.tasks, self.pace, self.log)
        self.settings = ChatSettings(self.store, self.options, self.hosts)
        self.gate = Gate(Latch(self.tasks, self.pace.fetch_within), self.lookups.profile)
        self.guests = GuestCaps(self.store, self.limits)
        self.pause = UsagePause(self.store, self.tasks)
        self.menu = Menu()
        self.last_words = LastWords()
        self.features = FeatureSet(lambda: self.has_host_commands, self.log)
        """Filled once, by the bridge: a feature is made from these services."""
        self.toolbox = Toolbox(self.features, self.folder / "tools.sock", self.tasks, self.log)

    @property
    def host(self) -> Host:
        return self.hosts.current

    @property
    def me(self) -> Me:
        identity, name = self.account.identity, self.store.profile.value.name
        return Me(identity.user_id, identity.owner_id, identity.owner_chat, name)

    @property
    def phrases(self) -> Phrasebook:
        return Phrasebook(self.settings.locale)

    @property
    def has_host_commands(self) -> bool:
        return self.host.is_coding_agent and self.options.host_commands

    def place(self, chat_id: str) -> Place:
        """Where a chat's next turn would run."""
        is_owners = chat_id == self.me.owner_chat
        return Place(self.host.name, str(self.settings.workdir) if is_owners else "")

    @property
    def zone(self) -> tzinfo:
        return zone_of(self.options.timezone)

    def when(self, moment: float) -> str:
        """A time in the owner's words and zone."""
        return in_words(moment, self.zone, self.phrases)

    def label(self, chat_id: str) -> str:
        """A chat's name in the log."""
        return "owner chat" if chat_id == self.account.identity.owner_chat else chat_id
