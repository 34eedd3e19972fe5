"""The connection to ClawChat: REST, pairing, tokens and the socket."""
