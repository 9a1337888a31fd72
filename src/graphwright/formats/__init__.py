"""Readers and writers, a package for each format, and what they share."""
