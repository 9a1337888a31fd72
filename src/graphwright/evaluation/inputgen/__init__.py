"""Generating inputs that a model accepts."""
