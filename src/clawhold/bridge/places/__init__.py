"""Where the owner's work runs: threads, hosts, folders, sessions and settings."""
