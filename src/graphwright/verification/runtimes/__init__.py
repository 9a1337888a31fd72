"""Choosing and adapting what runs a model."""
