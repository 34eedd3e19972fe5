"""`/diff` and `/undo`: a snapshot around each of the owner's turns, and taking a turn back."""
