"""One turn: what goes into it, what it says on its way, and how it ends."""
