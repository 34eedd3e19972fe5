"""Files that a sandbox let through, and that can make something run outside it later."""
