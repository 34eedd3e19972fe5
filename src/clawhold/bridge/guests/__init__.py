"""Friends and groups: gathering their messages, capping them, and their turns with no tools."""
