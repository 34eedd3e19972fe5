"""The agent as a member of ClawChat: its profile, friends, groups and moments."""
