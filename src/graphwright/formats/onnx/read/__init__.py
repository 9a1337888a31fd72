"""A function for each ONNX op, which builds it from core ops. A module for each family."""
