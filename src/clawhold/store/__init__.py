"""One agent's durable state, in SQLite."""
