"""What a host asks the owner, and what it is told."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Action:
    """Something that a host wants permission for."""

    kind: Literal[
        "run", "change", "use", "read", "send", "plan", "trust", "keep", "schedule", "unasked"
    ]
    """Most say what would be done. The others:

    plan     go ahead with this plan
    trust    let the hooks and servers of `folder` run
    keep     keep files that were written unseen, and can make something run later
    unasked  let the agent go on writing and running things without asking, as it just did
    """
    detail: str
    """Exactly what would happen: a command, a diff, a path, or a plan in Markdown."""
    _: KW_ONLY
    folder: Path | None = None
    """Where a command would really run."""
    is_folder_known: bool = True
    """False if the host does not say where. Then no yes reaches beyond this once."""
    paths: Sequence[Path] = ()
    """Every file that it would read or change, if that is known."""
    links: Sequence[str] = ()
    """The links out of the project that it can follow, each with where it leads."""
    sandbox: Literal["none", "read-only", "workdir", "outside"] = "none"
    """What the host's sandbox lets it write. `outside` means that it leaves that sandbox."""
    could_stay_inside: bool = True
    """False if everything of its kind is `outside`, so that saying so would tell nothing."""
    keeps_running: bool = False
    """True for a command that outlasts its turn."""
    runs_later: bool = False
    """True for a command that a schedule will run. No mode and no earlier answer allows that."""
    must_ask: bool = False
    """True if the owner's own rules in the host say to ask about it."""
    description: str = field(default="", compare=False)
    """The model's own words for it."""


@dataclass(frozen=True)
class Choice:
    """A multiple-choice question from the model. Each option is a label and its description."""

    question: str
    options: Sequence[tuple[str, str]]
    many: bool = False


@dataclass(frozen=True)
class Decision:
    """What came of a question."""

    is_granted: bool
    """Whether the action is allowed, or the choice was made."""
    reason: str = ""
    """Why not, in words for the model."""
    chosen: Sequence[str] = ()
    """The labels that were picked, or the owner's own words."""
    feedback: str = ""
    """The words with which the owner refused. `reason` quotes them."""


GRANTED = Decision(True)
REFUSED = Decision(False, "The owner did not allow this.")


class Owner(Protocol):
    """The person to ask. Inherit from this for one who refuses everything.

    An answer can take long, so ask from a task of its own. Cancelling it withdraws the question.
    """

    async def approve(self, action: Action) -> bool:
        return False

    async def choose(self, choice: Choice) -> list[str]:
        """Return the chosen labels or the owner's own words, and nothing if they declined."""
        return []

    async def ask(self, question: Action | Choice) -> Decision:
        """As `approve` and `choose`, but a refusal comes with its reason."""
        if isinstance(question, Action):
            return GRANTED if await self.approve(question) else REFUSED
        chosen = await self.choose(question)
        return Decision(True, chosen=chosen) if chosen else REFUSED


class Nobody(Owner):
    """Stands in for the owner where there is no one to ask."""
