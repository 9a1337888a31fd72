"""The ONNX dialect: ops whose exact semantics are specific to ONNX."""
