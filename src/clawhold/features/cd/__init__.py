"""`/cd`: opening another repository from the chat."""
