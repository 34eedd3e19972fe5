"""What the check found: one finding for each rule, and the tier that follows from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from clawhold.check.rules import RULES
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


class Report:
    """Collects the findings as the scenarios run."""

    def __init__(self, on_change: Callable[["Report"], None] = lambda _: None) -> None:
        self.findings: dict[str, Finding] = {}
        self.has_connected = False
        self.cut_short = ""
        """Why the check ended early, if it did."""
        self.is_unjudged = False
        """The client never connected or broke the probe's contract, so no rule could be tried."""
        self.last_output = ""
        """What the client printed last. It is kept only when the check ended early."""
        self._on_change = on_change

    def judge(self, rule: str, holds: object, *, sent: str, expected: str, seen: str) -> bool:
        """Record one trial of a rule. A rule passes if all of its trials hold."""
        if holds:
            self.confirm(rule)
        else:
            self.refute(rule, Evidence(sent, expected, seen))
        return bool(holds)

    def confirm(self, rule: str) -> None:
        self._record(rule, Finding("pass"), unless=rule in self.findings)

    def refute(self, rule: str, evidence: Evidence) -> None:
        earlier = self.findings.get(rule)
        finding = Finding("fail" if RULES[rule].is_required else "skip", evidence=evidence)
        self._record(rule, finding, unless=bool(earlier and earlier.evidence))

    def remark(self, rule: str, remark: str) -> None:
        """Add to a pass what the reader should know about it."""
        if self.has_passed(rule) and remark not in self.findings[rule].remark:
            self._record(rule, Finding("pass", f"{self.findings[rule].remark} {remark}".strip()))

    def skip(self, *rules: str, because: str) -> None:
        """Give the reason for those of `rules` that have no finding yet."""
        for rule in rules:
            self._record(rule, Finding("skip", because), unless=rule in self.findings)

    def has_passed(self, rule: str) -> bool:
        return rule in self.findings and self.findings[rule].result == "pass"

    def having(self, result: Result) -> list[str]:
        judged = (rule for rule in RULES if rule in self.findings)
        return [rule for rule in judged if self.findings[rule].result == result]

    def detail(self, rule: str) -> str:
        finding = self.findings[rule]
        if finding.evidence:
            leniency = "" if finding.result == "fail" else "Not required, and not seen to hold. "
            return f"{leniency}{finding.evidence}"
        return finding.remark or f"{RULES[rule].summary}."

    @property
    def reached(self) -> str:
        """L1 takes the whole command set. The tiers above it are not public."""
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
        rules = [
            {"id": rule, "result": self.findings[rule].result, "detail": self.detail(rule)}
            for rule in RULES
        ]
        return {"rules": rules, "capability": {"reached": self.reached}, "traps": self.traps}

    def _record(self, rule: str, finding: Finding, *, unless: bool = False) -> None:
        if not unless:
            self.findings[rule] = finding
            self._on_change(self)
