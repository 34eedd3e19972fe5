"""The name under which a keeper of release 0.1.0 imports this, after an upgrade in place."""

from clawhold.hosts.process.strays import kill_strays

__all__ = ["kill_strays"]
