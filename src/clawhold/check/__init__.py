"""The conformance check: any client, judged from the outside against the owner-command rules.

The check stands on both sides of the client. It is the hub, where it plays the people, and it is
the host, through the probe. `runner` is the place to start reading.
"""
