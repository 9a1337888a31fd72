"""The TensorFlow dialect: ops whose exact meaning only TensorFlow has."""
