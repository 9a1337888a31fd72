"""The stages in order, and the public functions that run them."""
