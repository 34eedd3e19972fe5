"""The ClawChat wire as values and pure functions. Nothing here does I/O."""
