"""The agent's tools as MCP: declaring one, answering a host's messages, and the stdio relay."""
