"""TensorFlow models, read without TensorFlow."""
