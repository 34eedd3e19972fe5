"""A local ClawChat on loopback, for `try`, `check` and tests.

It builds and reads frames by itself, without `clawhold.protocol`, so that a mistake in the client
is not repeated here.
"""
