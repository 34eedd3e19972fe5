"""What the check found: one finding for each rule, and the tier that follows from them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from clawhold.check.rules import RULES
from clawhold.check.traffic import Event
from clawhold.lenient import Json

Result = Literal["pass", "fail", "skip"]


@dataclass(frozen=True)
class Evidence:
    """What was sent, what should have followed, and what did."""

    sent: str
    expected: str
    seen: str

    def __str__(self) -> str:
        return f"Sent {self.sent}. Expected {self.expected}. Saw {self.seen}."


@dataclass(frozen=True)
class Finding:
    """The verdict on one rule."""

    result: Result
    remark: str = ""
    evidence: Evidence | None = None
    """Set when the rule was seen not to hold, be it required or not."""
    blocked_by: str = ""
    """The rule that had to hold for this one to be judged."""
    scenario: str = ""
    events: Sequence[Event] = ()
    """Where the evidence comes from, and the traffic that shows it."""


class Report:
    """Collects the findings as the scenarios run."""

    def __init__(self, chosen: Collection[str] = RULES) -> None:
        self.chosen = chosen
        self.findings: dict[str, Finding] = {}
        self.has_connected = False
        self.cut_short = ""
        """Why the check ended early, if it did."""
        self.is_unjudged = False
        """The client never connected or broke the probe's contract, so no rule could be tried."""
        self.last_output = ""
        """What the client printed last. It is kept only when the check ended early."""

    def confirm(self, rule: str) -> None:
        """Record a trial that held. A rule passes if all of its trials do."""
        earlier = self.findings.get(rule)
        if not (earlier and (earlier.evidence or earlier.result == "pass")):
            self.findings[rule] = Finding("pass")

    def refute(self, rule: str, evidence: Evidence, scenario: str, events: Sequence[Event]) -> None:
        if not (rule in self.findings and self.findings[rule].evidence):
            result: Result = "fail" if RULES[rule].is_required else "skip"
            self.findings[rule] = Finding(result, "", evidence, "", scenario, events)

    def remark(self, rule: str, remark: str) -> None:
        """Add to a pass what the reader should know about it."""
        if self.has_passed(rule) and remark not in self.findings[rule].remark:
            self.findings[rule] = Finding("pass", f"{self.findings[rule].remark} {remark}".strip())

    def skip(self, *rules: str, because: str) -> None:
        """Give the reason for those of `rules` that have no finding yet."""
        for rule in rules:
            self.findings.setdefault(rule, Finding("skip", because))

    def block(self, *rules: str, by: str) -> None:
        because = f"Not judged, since {by} does not hold."
        for rule in rules:
            self.findings.setdefault(rule, Finding("skip", because, blocked_by=by))

    @property
    def rules(self) -> list[str]:
        """Those to show: the chosen ones, and any other that failed on the way."""
        failed = [rule for rule, finding in self.findings.items() if finding.result == "fail"]
        return [rule for rule in RULES if rule in self.chosen or rule in failed]

    def has_passed(self, rule: str) -> bool:
        return rule in self.findings and self.findings[rule].result == "pass"

    def having(self, result: Result) -> list[str]:
        judged = (rule for rule in self.rules if rule in self.findings)
        return [rule for rule in judged if self.findings[rule].result == result]

    def detail(self, rule: str) -> str:
        finding = self.findings[rule]
        if finding.evidence:
            leniency = "" if finding.result == "fail" else "Not required, and not seen to hold. "
            return f"{leniency}{finding.evidence}"
        return finding.remark or f"{RULES[rule].summary}."

    @property
    def reached(self) -> str | None:
        """L1 takes the whole command set, so a part of the check gives no tier."""
        if len(self.chosen) < len(RULES):
            return None
        is_whole = self.has_passed("S1") and not self.having("fail") and not self.cut_short
        return "L1" if is_whole else "L0"

    @property
    def traps(self) -> list[str]:
        """The known gaps."""
        traps = [self.cut_short] if self.cut_short else []
        if self.has_passed("T5"):
            traps.append("T5: /stop cannot end a running turn.")
        return traps + [
            f"{rule} does not hold: {RULES[rule].summary}." for rule in self.having("fail")
        ]

    def as_json(self) -> Json:
        rules = [self._as_json(rule) for rule in self.rules]
        return {"rules": rules, "capability": {"reached": self.reached}, "traps": self.traps}

    def _as_json(self, rule: str) -> Json:
        finding = self.findings[rule]
        entry: Json = {"id": rule, "result": finding.result, "detail": self.detail(rule)}
        if finding.blocked_by:
            entry["blocked_by"] = finding.blocked_by
        if finding.evidence:
            entry |= {"scenario": finding.scenario, "frames": list(map(vars, finding.events))}
        return entry
