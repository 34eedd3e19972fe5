"""The owner commands: recognising one, and what to say in each language. No I/O."""
