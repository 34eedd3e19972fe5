"""Turns and reminders at a time to come."""
