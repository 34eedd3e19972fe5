"""An agent on this machine: its folders, config, lock, control socket and service."""
