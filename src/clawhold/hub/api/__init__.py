"""The hub's REST API, a module for each kind of resource.

Where the real answer's shape is not public, a write answers with empty `data`, and a read says
that its shape is this hub's own.
"""
