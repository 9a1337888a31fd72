"""Rewrite rule sets and whole-graph passes."""
