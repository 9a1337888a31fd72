"""The files that OpenVINO GenAI needs beside a decoder's IR: its tokenizer and configuration."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from importlib.util import find_spec

from graphwright.errors import GraphwrightError
from graphwright.extras import install_hint
from graphwright.formats.checkpoint import CONFIG, worker
from graphwright.formats.checkpoint.folder import Folder
from graphwright.formats.format import Lazy

TOKENIZERS = "openvino_tokenizer", "openvino_detokenizer"

_GENERATION = "generation_config.json"
_VOCABULARIES = "tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt"
_COPIED = (
    *(CONFIG, _GENERATION, *_VOCABULARIES, "merges.txt", "added_tokens.json"),
    *("tokenizer_config.json", "special_tokens_map.json", "processor_config.json"),
    *("preprocessor_config.json", "chat_template.jinja", "chat_template.json"),
)
_NOT_IN_GENAI = {  # settings that change transformers' tokens, each with the value that does not
    **dict.fromkeys(("suppress_tokens", "begin_suppress_tokens", "bad_words_ids"), None),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "sequence_bias"), None),
    **dict.fromkeys(("min_length", "no_repeat_ngram_size", "epsilon_cutoff", "eta_cutoff"), 0),
    **dict.fromkeys(("typical_p", "guidance_scale", "encoder_repetition_penalty"), 1),
    **dict.fromkeys(("exponential_decay_length_penalty", "watermarking_config", "top_h"), None),
    **dict.fromkeys(("force_words_ids", "dola_layers", "max_time"), None),
    **dict.fromkeys(("encoder_no_repeat_ngram_size", "penalty_alpha", "token_healing"), 0),
}
_ONLY_IN_GENAI = "presence_penalty", "frequency_penalty", "ignore_eos", "stop_token_ids", "echo"
_CONVERT: Lazy[Callable[..., tuple[dict[str, bytes], list[str]]]]
_CONVERT = Lazy(f"{__package__}.tokenizer", "converted_tokenizer")


def companions_of(folder: Folder) -> tuple[dict[str, bytes | None], list[str]]:
    """Each file's content, or None if this model has no such file. And notes for the user."""
    files: dict[str, bytes | None] = {name: folder.content(name) for name in _COPIED}
    files |= {f"{stem}{suffix}": None for stem in TOKENIZERS for suffix in (".xml", ".bin")}
    notes = _generation_notes(files[_GENERATION])
    try:
        if not any(files[name] for name in _VOCABULARIES):
            raise GraphwrightError("the checkpoint has none")
        if "openvino_tokenizers" not in sys.modules and not find_spec("openvino_tokenizers"):
            raise GraphwrightError("openvino-tokenizers is not installed", install_hint("llm"))
        converted, remarks = worker.call(_CONVERT, folder.path, needs_torch=False)
    except GraphwrightError as error:
        cause = f"no tokenizer is written, so GenAI takes token ids only: {error.one_line}"
        return files, [*notes, cause]
    return files | converted, notes + remarks


def _generation_notes(content: bytes | None) -> list[str]:
    if not content:
        return [f"it has no {_GENERATION}, so GenAI uses its defaults"]
    try:
        settings = dict(json.loads(content))
    except (TypeError, ValueError):
        return [f"its {_GENERATION} is truncated or corrupt, and is copied as it is"]
    if settings.get("num_beams") not in (None, 1):  # GenAI's beam search has this one
        settings.pop("no_repeat_ngram_size", None)
    lost = [key for key, off in _NOT_IN_GENAI.items() if settings.get(key) not in (None, [], off)]
    if isinstance(settings.get("stop_strings"), str):  # GenAI reads only a list
        lost.append("stop_strings")
    notes = [f"GenAI ignores {', '.join(map(repr, lost))} of its {_GENERATION}"] if lost else []
    if settings.get("eos_token_id") is None:
        notes.append(f"its {_GENERATION} has no end token, and GenAI stops at the tokenizer's")
    if gained := ", ".join(repr(key) for key in _ONLY_IN_GENAI if settings.get(key)):
        notes.append(f"GenAI obeys {gained} of its {_GENERATION}, and transformers does not")
    if settings.get("do_sample") and settings.get("top_k") is None:
        notes.append(
            f"its {_GENERATION} samples with no 'top_k': transformers then takes 50, "
            "and GenAI has no limit"
        )
    return notes
