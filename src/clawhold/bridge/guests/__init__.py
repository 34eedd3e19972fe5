"""Friends and groups: gathering their messages, and capping what they can set off."""
