"""Asking the owner: what is open, showing a question, and reading its answer."""
