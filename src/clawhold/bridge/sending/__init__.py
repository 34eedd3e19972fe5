"""All that leaves for a chat: the outbox, long texts, files and typing."""
