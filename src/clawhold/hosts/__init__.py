"""The programs that do a turn's work. Nothing here knows of ClawChat."""
