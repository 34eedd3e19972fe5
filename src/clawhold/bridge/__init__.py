"""Conversations: from a message on the socket, through its turn, to its reply in the outbox."""
