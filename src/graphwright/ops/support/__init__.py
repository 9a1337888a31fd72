"""Helpers that ops, readers and rules share. No op is defined here."""
