"""Identifying unsupported files by their magic bytes, to give a specific error and hint."""

from __future__ import annotations

import re

from graphwright.errors import GraphwrightError, InvalidModel, Unsupported

_TEXT = rb"(?:\xef\xbb\xbf)?\s*"
_TORCH = "Export it first: torch.export.save(torch.export.export(model, inputs), 'model.pt2')"
_WEIGHTS_ONLY = "It holds no graph. Export the model to ONNX from the framework that runs it."
_SAFETENSORS = (
    f"{_WEIGHTS_ONLY} A language model is read from the folder with its config.json, "
    "once any adapter is merged."
)
_ORIGINAL = "Convert the model that it was made from."
_UNPACK = "Unpack it, and name the model inside."

# Rows are (pattern for the first bytes, file type, hint). The first match wins.
_FAILED_DOWNLOADS = (
    (
        _TEXT + rb"version https://git-lfs",
        "a Git LFS pointer",
        "Fetch the real file with: git lfs pull",
    ),
    (
        _TEXT + rb"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?(?i:<!doctype html|<html|<head|<body)",
        "a web page (HTML)",
        "Download it again, from the link to the raw file. You may have to sign in.",
    ),
)
_FORMATS = (
    (rb"PK\x03\x04.*data\.pkl", "a pickled PyTorch file", _TORCH),
    (rb"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", "a pickled PyTorch file", _TORCH),
    (rb"\x80[\x02-\x05]", "a Python pickle", "Load it yourself, and export the model to ONNX."),
    (rb".{4}\0{4}\{\s*\"", "a safetensors file", _SAFETENSORS),
    (rb"GGUF", "a GGUF file", _WEIGHTS_ONLY),
    (rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy", "a NumPy file", _WEIGHTS_ONLY),
    (rb".{4}ORTM", "in onnxruntime's own ORT format", _ORIGINAL),
    (rb".{4}ET\d\d", "an ExecuTorch program", _ORIGINAL),
    (rb"[fp]trt", "a TensorRT engine", _ORIGINAL),
    (rb"7767517\s", "an ncnn model", _ORIGINAL),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf", "a compressed file", _UNPACK),
    (rb".{257}ustar(?:\x0000| {2}\0)", "a tar archive", _UNPACK),
    (
        _TEXT + rb"(?:<\s*)?ir_version\s*:",
        "ONNX as text",
        "Save it in binary: onnx.save(onnx.load(PATH), 'model.onnx')",
    ),
    (
        _TEXT + rb"model_checkpoint_path:",
        "the list of a folder's TensorFlow checkpoints",
        "Name the .meta file, or the graph's file with --checkpoint.",
    ),
    (_TEXT + rb"\{\s*\"", "a JSON file", "Name the model's own file, or its folder."),
)


def refusal_of(head: bytes) -> GraphwrightError | None:
    """The error for a file that starts with these bytes, if we can tell what it is."""
    for pattern, what, hint in _FAILED_DOWNLOADS:
        if re.match(pattern, head, re.DOTALL):
            return InvalidModel(f"it is {what}, not a model", hint)
    for pattern, what, hint in _FORMATS:
        if re.match(pattern, head, re.DOTALL):
            return Unsupported(f"it is {what}, which graphwright does not read", hint)
    return None
