"""Approvals and choices: showing them to the owner, and reading the answers."""
