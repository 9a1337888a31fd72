"""Selecting and wrapping the runtimes that `verify` runs models in."""
