"""The agent's tools as an MCP server, made ready ahead of the turn.

Importing `mcp` takes longer than a host needs for its whole first reply. So one process, the
nursery, imports it once and waits. What a host launches is the relay, which hands its stdio to the
nursery; the nursery forks a server for it. That server passes each call on to the bridge.
"""
