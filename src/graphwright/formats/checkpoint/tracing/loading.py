"""Building a checkpoint's model in transformers, with placeholders for its weights."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import torch
import transformers as hf
from torch.nn.modules.module import register_module_parameter_registration_hook

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.checkpoint import CONFIG
from graphwright.formats.checkpoint.failures import refusing
from graphwright.formats.checkpoint.layouts import Stored
from graphwright.formats.checkpoint.tracing.decoder import check_cache
from graphwright.formats.checkpoint.tracing.placeholders import Placeholder, unbound

Shapes: TypeAlias = Mapping[str, tuple[tuple[int, ...], bool]]  # and whether each holds floats

_EXPORT = "Export it with torch.export or to ONNX. If the folder holds such a file, name that."


def decoder_of(folder: Path) -> tuple[Any, Any, list[str]]:
    """The class and configuration of the checkpoint's causal language model, and notes."""
    settings = json.loads((folder / CONFIG).read_bytes())
    kind, own_code = settings["model_type"], settings.get("auto_map")
    if kind not in hf.CONFIG_MAPPING:
        if own_code:
            raise _needs_own_code()
        cause = f"transformers {hf.__version__} has no architecture {kind!r}"
        raise Unsupported(cause, "A newer release of transformers may have it.")
    with refusing(f"transformers cannot read its {CONFIG}"), TemporaryDirectory() as alone:
        # AutoConfig may correct the type, and reads only files. Here it can follow no other one.
        Path(alone, CONFIG).write_text(json.dumps(settings))
        config = hf.AutoConfig.from_pretrained(alone, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise Unsupported(
            f"{kind!r} is an encoder and a decoder, and only a decoder is read", _EXPORT
        )
    is_encoder = type(config) in hf.MODEL_FOR_MASKED_LM_MAPPING and not settings.get("is_decoder")
    if is_encoder or type(config) not in hf.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise Unsupported(f"this {kind!r} is not a causal language model", _EXPORT)
    with refusing(f"transformers cannot build {kind!r}"):
        architecture = hf.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
        if architecture.config_class is config.sub_configs.get("text_config", False):
            config = config.get_text_config()
        check_cache(architecture, config)
        own_class = (own_code or {}).get("AutoModelForCausalLM", "").rpartition(".")[2]
        traced, saved_as = architecture.__name__, [*map(str, settings.get("architectures") or ())]
    # transformers may have adopted the code under another name. Any other class is a variant.
    if _plain(own_class) not in ("", _plain(traced), _plain(f"{kind}ForCausalLM")):
        raise _needs_own_code()
    for part in config, config.get_text_config():
        if getattr(part, "output_router_logits", False):  # left on by training, for a loss
            part.output_router_logits = False
    # An embedding model or a classifier may have all the weights of a language model, if tied.
    other = own_class or next((x for x in saved_as if _plain(x) != _plain(traced)), "")
    note = f"transformers' {traced} is traced, and not the checkpoint's {other}"
    return architecture, config, [note] if other else []


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _needs_own_code() -> Unsupported:
    return Unsupported(
        "it needs the repository's own code ('auto_map'), which is never run",
        "If you trust that code, load the model yourself, and export it with torch.export.",
    )


def loaded(architecture: Any, config: Any, shapes: Shapes) -> tuple[Any, list[str]]:
    """transformers renames, stacks and ties the placeholders as it would the real weights."""
    state = {
        name: Placeholder(Stored(name), shape, torch.float32 if is_float else torch.int64)
        for name, (shape, is_float) in shapes.items()
    }
    with (
        refusing(f"transformers cannot load it as {architecture.__name__}"),
        register_module_parameter_registration_hook(_without_values),
    ):
        model, report = architecture.from_pretrained(
            None,
            config=config,
            state_dict=state,
            dtype=torch.float32,
            attn_implementation="eager",  # the others may drop a soft cap or a sink
            experts_implementation="batched_mm",  # the others' sizes depend on the data
            use_kernels=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    for name, stored, wanted in sorted(report["mismatched_keys"]):
        raise InvalidModel(f"{name!r} is {list(stored)}, and its {CONFIG} makes it {list(wanted)}")
    if missing := report["missing_keys"]:
        raise InvalidModel(
            f"it has no weight {_listed(missing)}, which {architecture.__name__} needs"
        )
    unused = report["unexpected_keys"]
    return model, [f"{architecture.__name__} has no use for {_listed(unused)}"] if unused else []


def _without_values(module: Any, name: str, parameter: Any) -> Any:
    """transformers would fill a missing weight with random numbers, however large it is."""
    is_real = not (isinstance(parameter, Placeholder) or parameter.is_meta)
    return torch.nn.Parameter(unbound(parameter), requires_grad=False) if is_real else None


def _listed(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first!r} and {len(others)} more" if others else repr(first)
