"""Claude Code as a host."""

from clawhold.hosts.claude.host import ClaudeHost

__all__ = ["ClaudeHost"]
