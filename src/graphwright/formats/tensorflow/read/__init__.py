"""The readers of TensorFlow's ops, with a module for each op family."""
