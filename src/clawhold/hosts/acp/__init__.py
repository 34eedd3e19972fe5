"""Any agent that speaks the Agent Client Protocol, as a host."""

from clawhold.hosts.acp.host import AcpHost

__all__ = ["AcpHost"]
