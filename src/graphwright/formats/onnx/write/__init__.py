"""The writers, which lower each of our ops to ONNX nodes. One module per op family."""
