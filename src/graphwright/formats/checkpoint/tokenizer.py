"""Converting a checkpoint's tokenizer with openvino-tokenizers. This runs in the worker."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from graphwright.extras import import_openvino
from graphwright.formats.checkpoint.companions import TOKENIZERS
from graphwright.formats.checkpoint.failures import refusing

_SAMPLES = (
    "Hello, world! It's 1234.5 km to Zürich.",
    "def f(x):\n    return x  # 你好",
    " a  b\n\n\tc \r\ne\u0301 😀 ",
)


def converted_tokenizer(folder: Path) -> tuple[dict[str, bytes], list[str]]:
    """The files of the tokenizer and the detokenizer, and notes for the user."""
    ov = import_openvino("converting a tokenizer")
    with refusing("transformers cannot load it"):
        # A batch is padded on the left, so that each row ends with its last token.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, padding_side="left", truncation_side="left"
        )
        wanted = {text: tokenizer.encode(text) for text in _samples(tokenizer)}
    with refusing("openvino-tokenizers cannot convert it"), TemporaryDirectory() as scratch:
        from openvino_tokenizers import convert_tokenizer

        models = convert_tokenizer(tokenizer, with_detokenizer=True)
        for name, model in zip(TOKENIZERS, models, strict=True):
            ov.save_model(model, Path(scratch, f"{name}.xml"), compress_to_fp16=False)
        files = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
        return files, _differences(ov.Core().compile_model(models[0], "CPU"), wanted)


def _samples(tokenizer: Any) -> list[str]:
    """Plain texts, and one for each kind of added token: chat templates put those among words."""
    kinds = {
        (token.special, token.normalized, token.lstrip, token.rstrip): token.content
        for token in tokenizer.added_tokens_decoder.values()
    }
    return [*_SAMPLES, *(f"{token}the{token}\nis {token} a" for token in kinds.values())]


def _differences(compiled: Any, wanted: dict[str, list[int]]) -> list[str]:
    for text, ids in wanted.items():
        if compiled([text])["input_ids"][0].tolist() != ids:
            return [f"the converted tokenizer splits {text!r} otherwise than transformers does"]
    return []
