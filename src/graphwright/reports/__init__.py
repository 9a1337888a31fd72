"""The reports behind `inspect`, `diff` and `view`."""
