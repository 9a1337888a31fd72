"""The com.microsoft dialect: onnxruntime's own ops, as its CPU kernels compute them."""
