"""Verification: run two models on the same inputs, and locate the first tensor that differs."""
