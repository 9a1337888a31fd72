"""The TensorFlow dialect: ops whose exact semantics are specific to TensorFlow."""
