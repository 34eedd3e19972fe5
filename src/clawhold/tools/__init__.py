"""The agent's tools as an MCP server, made ready ahead of the turn.

Importing `mcp` takes longer than a host needs for its whole first reply. So one process, the
nursery, imports it once and keeps a forked server standing by. What a turn launches is the relay,
which hands its stdio to that server. The server passes each call on to the bridge.
"""
