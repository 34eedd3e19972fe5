"""A stand-in for a model behind the OpenAI and Anthropic APIs."""
