"""Fuzzing the parsers. See README.md."""
