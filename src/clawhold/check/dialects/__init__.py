"""The interfaces that the probe speaks: its own, and those of the hosts that it stands in for."""

from clawhold.check.dialects.claude import Claude
from clawhold.check.dialects.codex import Codex
from clawhold.check.dialects.dialect import Dialect

DIALECTS: dict[str, type[Dialect]] = {"probe": Dialect, "claude": Claude, "codex": Codex}
