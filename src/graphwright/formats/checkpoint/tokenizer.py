"""Converting a checkpoint's tokenizer with openvino-tokenizers. This runs in the worker."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from graphwright.extras import import_openvino
from graphwright.formats.checkpoint.companions import TOKENIZERS
from graphwright.formats.checkpoint.failures import refusing

_SAMPLES = "Hello, world! It's 1234.5 km to Zürich.", "def f(x):\n    return x  # 你好"


def converted_tokenizer(folder: Path) -> tuple[dict[str, bytes], list[str]]:
    """The files of the tokenizer and the detokenizer, and notes for the user."""
    ov = import_openvino("converting a tokenizer")
    with refusing("transformers cannot load it"):
        # A batch is padded on the left, so that each row ends with its last token.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, padding_side="left", truncation_side="left"
        )
        wanted = [tokenizer.encode(text) for text in _SAMPLES]
    with refusing("openvino-tokenizers cannot convert it"), TemporaryDirectory() as scratch:
        from openvino_tokenizers import convert_tokenizer

        models = convert_tokenizer(tokenizer, with_detokenizer=True)
        for name, model in zip(TOKENIZERS, models, strict=True):
            ov.save_model(model, Path(scratch, f"{name}.xml"), compress_to_fp16=False)
        files = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
        return files, _differences(ov.Core().compile_model(models[0], "CPU"), wanted)


def _differences(compiled: Any, wanted: list[list[int]]) -> list[str]:
    return [
        f"the converted tokenizer splits {text!r} otherwise than transformers does"
        for text, ids in zip(_SAMPLES, wanted, strict=True)
        if compiled([text])["input_ids"][0].tolist() != ids
    ]
