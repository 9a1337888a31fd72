"""Running a checkpoint in transformers, in f32, as the reference for `verify`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphwright.errors import GraphwrightError
from graphwright.extras import install_hint
from graphwright.formats.checkpoint.failures import refusing
from graphwright.formats.checkpoint.folder import Folder
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.runtime import Native, Settings
from graphwright.graph import Model

_PAST = "past_key_values"


class Transformers(Native):
    """It has the ports of the traced step, but runs the architecture's own `forward` and cache."""

    package = "transformers"
    is_language_model = True

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        self._hf, self._folder = self.imported(), path.parent
        self.label = f"transformers {self._hf.__version__}"
        with self.refusing():
            self._network = self._loaded(path)

    @classmethod
    def install_hint(cls) -> str:
        return install_hint("llm")

    def _loaded(self, path: Path) -> Any:
        """Given the folder, transformers would follow its configuration to pickles or adapters."""
        from safetensors import safe_open

        from graphwright.formats.checkpoint.tracing import quietly
        from graphwright.formats.checkpoint.tracing.loading import decoder_of

        places = {name: x.file.path for name, x in Folder(ModelFile(path)).tensors().items()}
        files: dict[Path, Any] = {place: safe_open(place, "pt") for place in {*places.values()}}
        with quietly():
            architecture, config, _ = decoder_of(self._folder)
            return architecture.from_pretrained(
                None,
                config=config,
                state_dict={name: files[place].get_tensor(name) for name, place in places.items()},
                dtype="float32",
                attn_implementation="eager",  # the others may drop a soft cap or a sink
                experts_implementation="eager",
                use_kernels=False,
            )

    def exposes(self, name: str) -> bool:
        return name == "logits" or name.startswith("present.")

    def tokenized(self, text: str) -> list[int] | None:
        from graphwright.formats.checkpoint.tracing import quietly

        try:
            with refusing("it has no tokenizer"), quietly():
                tokenizer = self._hf.AutoTokenizer.from_pretrained(
                    self._folder, trust_remote_code=False, local_files_only=True
                )
                tokens: list[int] = tokenizer.encode(text)
        except GraphwrightError:
            return None
        # Without its files, a tokenizer may still load, and know only the special tokens.
        return tokens if set(tokens).difference(tokenizer.all_special_ids) else None

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        import torch

        from graphwright.formats.checkpoint.tracing.decoder import cache_keyword

        tensors = {name: torch.tensor(value) for name, value in inputs.items()}
        cache = self._hf.DynamicCache()  # with no configuration, it keeps what a window has passed
        for layer in sorted({int(name.split(".")[1]) for name in inputs if _PAST in name}):
            keys, values = (tensors.pop(f"{_PAST}.{layer}.{part}") for part in ("key", "value"))
            if keys.numel():
                cache.update(keys, values, layer)
        with torch.no_grad():
            tensors[cache_keyword(self._network.forward)] = cache
            results = self._network(**tensors, use_cache=True)
        found = {"logits": results.logits}
        for index, entry in enumerate(cache.layers):
            found |= {f"present.{index}.key": entry.keys, f"present.{index}.value": entry.values}
        return [found[name] for name in names]
