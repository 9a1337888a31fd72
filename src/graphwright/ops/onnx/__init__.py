"""The ONNX dialect: ops whose exact meaning only the ONNX standard has."""
