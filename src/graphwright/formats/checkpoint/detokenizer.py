"""Workarounds that make openvino-tokenizers' detokenizer give transformers' text."""

from __future__ import annotations

import json
from typing import Any

_MARK = "\ufdd0"  # a noncharacter, which Unicode keeps for such use
_NO_BYTE = r"(?s)^(<(?!0x[0-9A-F]{2}>).*>)\z"
_NEEDLESS_SPACES = r"(?| ([.?!,]|n't|'[ms]|'[rv]e)| (') )"


def spell_out_metaspace(tokenizer: Any) -> None:
    """openvino-tokenizers drops this step of a BPE decoder, which turns "▁" back into a space."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or type(backend.model).__name__ != "BPE":
        return
    if "Metaspace" not in str(backend.decoder):
        return
    described = json.loads(backend.to_str())
    steps, strips = [], []
    for step in described["decoder"].get("decoders", [described["decoder"]]):
        if step["type"] == "Metaspace":
            if step["prepend_scheme"] != "never":
                strips.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
            step = {"type": "Replace", "pattern": {"String": step["replacement"]}, "content": " "}
        steps.append(step)
    if {"type": "Fuse"} not in steps:
        steps.append({"type": "Fuse"})
    described["decoder"] = {"type": "Sequence", "decoders": steps + strips}
    backend.decoder = backend.from_str(json.dumps(described)).decoder


def spare_tags(detokenizer: Any, tokenizer: Any) -> None:
    """ByteFallback takes any token of six bytes in angle brackets for a byte, even `</div>`."""
    fallback = _last(detokenizer, "ByteFallback")
    if fallback is not None and any(map(_is_mistaken_for_byte, tokenizer.get_vocab())):
        _substitute_before(fallback, _NO_BYTE, f"$1{_MARK}")
        _substitute_before(_last(detokenizer, "StringTensorPack"), f">{_MARK}", ">")


def clean_up_spaces(detokenizer: Any, tokenizer: Any) -> None:
    """In place of openvino-tokenizers' own step, which also drops the space before a backslash."""
    if "a." in tokenizer.decode(tokenizer.encode("a . b")):  # no one setting tells
        _substitute_before(_last(detokenizer, "StringTensorPack"), _NEEDLESS_SPACES, "$1")


def _is_mistaken_for_byte(token: str) -> bool:
    is_tag = token.startswith("<") and token.endswith(">") and not token.startswith("<0x")
    return is_tag and len(token.replace("▁", " ").encode()) == len("<0x00>")


def _last(model: Any, kind: str) -> Any:
    return next((x for x in reversed(model.get_ordered_ops()) if x.get_type_name() == kind), None)


def _substitute_before(node: Any, pattern: str, replacement: str) -> None:
    from openvino_tokenizers.tokenizer_pipeline import RegexDecodingStep

    strings = RegexDecodingStep(pattern, replacement).get_ov_subgraph(node.input_values())
    for port, source in zip(node.inputs(), strings, strict=True):
        port.replace_source_output(source)
