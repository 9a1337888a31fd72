"""Comparing two language models as they generate: a prompt, and then steps through the cache."""
