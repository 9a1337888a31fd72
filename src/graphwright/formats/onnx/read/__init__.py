"""The readers, which import each ONNX op as our ops. One module per op family."""
