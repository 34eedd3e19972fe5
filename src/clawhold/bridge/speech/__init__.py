"""Turning the owner's voice messages into words."""
