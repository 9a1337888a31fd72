"""A function for each TensorFlow op, in a module for each family."""
