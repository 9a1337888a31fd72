"""A function for each TFLite op."""
