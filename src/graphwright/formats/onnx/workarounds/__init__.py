"""Workarounds for the faults of onnxruntime. docs/numerics.md lists them."""
