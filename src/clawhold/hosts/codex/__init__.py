"""Codex as a host."""

from clawhold.hosts.codex.host import CodexHost

__all__ = ["CodexHost"]
