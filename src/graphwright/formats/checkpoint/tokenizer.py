"""Converting a checkpoint's tokenizer with openvino-tokenizers. This runs in the worker."""

from __future__ import annotations

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import transformers

from graphwright.extras import import_openvino
from graphwright.formats.checkpoint import detokenizer
from graphwright.formats.checkpoint.companions import TOKENIZERS
from graphwright.formats.checkpoint.failures import refusing

_SETTINGS, _SPECIAL = "tokenizer_config.json", "special_tokens_map.json"
_IN_TEMPLATES = "bos_token", "eos_token", "pad_token"  # those that GenAI gives a chat template
_SAMPLES = (
    "Hello, world! It's 1234.5 km to Zürich, and more to İzmir.",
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
        splits = {text: tokenizer.encode(text) for text in _samples(tokenizer)}
        rows = *splits.values(), *([index] for index in tokenizer.added_tokens_decoder)
        texts = {tokenizer.decode(ids, skip_special_tokens=True): ids for ids in rows}
        files, notes = _special_tokens(folder, tokenizer), _own_code(folder, tokenizer)
        notes += _lost_in_template(tokenizer)
    with refusing("openvino-tokenizers cannot convert it"), TemporaryDirectory() as scratch:
        from openvino_tokenizers import convert_tokenizer

        detokenizer.spell_out_metaspace(tokenizer)
        models = convert_tokenizer(
            tokenizer, with_detokenizer=True, clean_up_tokenization_spaces=False
        )
        detokenizer.spare_tags(models[1], tokenizer)
        detokenizer.clean_up_spaces(models[1], tokenizer)
        if tokenizer.bos_token is None and "bos_token" in str(tokenizer.chat_template):
            models[0].set_rt_info(-1, "bos_token_id")  # or GenAI puts in that of config.json
        for name, model in zip(TOKENIZERS, models, strict=True):
            ov.save_model(model, Path(scratch, f"{name}.xml"), compress_to_fp16=False)
        files |= {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
        encode, decode = (ov.Core().compile_model(model, "CPU") for model in models)
        return files, notes + _other_splits(encode, splits) + _other_texts(decode, texts)


def _special_tokens(folder: Path, tokenizer: Any) -> dict[str, bytes]:
    """A new map of them, if GenAI would put others into the chat template than transformers does.

    Each prefers another file. GenAI takes a token from the map, but only if it is an object there.
    """
    special, settings = _json(folder / _SPECIAL), _json(folder / _SETTINGS)
    wanted = {name: getattr(tokenizer, name) for name in _IN_TEMPLATES}

    def in_genai(name: str) -> object:
        entry = special[name] if isinstance(special.get(name), dict) else settings.get(name)
        return entry.get("content") if isinstance(entry, dict) else entry

    wrong = {name: token for name, token in wanted.items() if in_genai(name) not in (None, token)}
    mended = {name: entry for name, entry in special.items() if name not in wrong}
    mended |= {name: {"content": token} for name, token in wrong.items() if token}
    return {_SPECIAL: json.dumps(mended, indent=2).encode()} if wrong else {}


def _lost_in_template(tokenizer: Any) -> list[str]:
    words = set(re.findall(r"\w+", str(tokenizer.chat_template)))
    lost = sorted(words.intersection(tokenizer.special_tokens_map).difference(_IN_TEMPLATES))
    return [f"GenAI leaves {name!r} out of the chat template" for name in lost]


def _own_code(folder: Path, tokenizer: Any) -> list[str]:
    note = f"transformers' {type(tokenizer).__name__} is converted, and not the checkpoint's own"
    return [note] if "AutoTokenizer" in (_json(folder / _SETTINGS).get("auto_map") or ()) else []


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _samples(tokenizer: Any) -> list[str]:
    """Plain texts, and one for each kind of added token: chat templates put those among words."""
    kinds = {
        (token.special, token.normalized, token.lstrip, token.rstrip): token.content
        for token in tokenizer.added_tokens_decoder.values()
    }
    return [*_SAMPLES, *(f"{token}the{token}\nis {token} a" for token in kinds.values())]


def _other_splits(compiled: Any, wanted: dict[str, list[int]]) -> list[str]:
    for text, ids in wanted.items():
        if compiled([text])["input_ids"][0].tolist() != ids:
            return [f"the converted tokenizer splits {text!r} otherwise than transformers does"]
    return []


def _other_texts(compiled: Any, wanted: dict[str, list[int]]) -> list[str]:
    for text, ids in wanted.items():
        if ids and (got := str(compiled(np.array([ids]))[0][0])) != text:
            return [f"the converted detokenizer gives {got!r} where transformers gives {text!r}"]
    return []
