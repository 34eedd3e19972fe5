"""The command line: the only layer that prints or exits.

Commands import what they need inside their bodies, so that `--help` answers at once.
"""
