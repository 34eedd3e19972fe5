"""How a scenario is declared."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from clawhold.check.stage import Stage

Play = Callable[[Stage], Awaitable[None]]


@dataclass(frozen=True)
class Scenario:
    """A conversation to have with the client, and the rules that it judges."""

    play: Play
    rules: tuple[str, ...]
    """The rules that it judges. If the client stalls, the first that is still open fails."""
    needs: tuple[str, ...]
    """The rules without which the scenario means nothing."""
    has_guests: bool
    """It talks to a friend or a group, whom the client may stop answering at any time."""

    @property
    def name(self) -> str:
        return self.play.__name__


def scenario(*rules: str, needs: str = "", has_guests: bool = False) -> Callable[[Play], Scenario]:
    return lambda play: Scenario(play, rules, tuple(needs.split()), has_guests)
