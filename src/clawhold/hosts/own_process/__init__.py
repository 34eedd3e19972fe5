"""A function as a host, in a process of its own under a keeper."""
