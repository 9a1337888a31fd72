"""The ops: a class for each, and a module for each family.

This folder holds the core ops, which belong to no framework. `onnx`, `microsoft`, `openvino` and
`tensorflow` hold the dialects, and `support` their shared helpers. Import an op from its module, so
that a conversion loads only the families that it meets.
"""
