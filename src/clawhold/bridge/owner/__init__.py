"""The owner chat: its commands, and the turns that have questions, tools and features."""
