"""A function for each op that ONNX can hold, in a module for each op family."""
