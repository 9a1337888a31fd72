"""Running a model in Paddle Inference, for `verify`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from graphwright.formats.paddle.params import combined_file
from graphwright.formats.runtime import Native, Refusal, Settings
from graphwright.graph import Model


class Paddle(Native):
    package = "paddle"

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        with warnings.catch_warnings(action="ignore"):  # it asks for a compiler cache
            self.label = f"Paddle {self.imported().__version__}"
        inference = import_module("paddle.inference")
        weights = model.format_options.get("pdiparams") or combined_file(path)
        with self.refusing():
            if weights is None and path.name == "__model__":
                config = inference.Config(str(path.parent))
            else:
                config = inference.Config(str(path), str(weights or ""))
            config.disable_glog_info()
            config.switch_ir_optim(False)
            config.disable_mkldnn()
            self._predictor = inference.create_predictor(config)
        if unknown := set(model.graph.output_names) - set(self._predictor.get_output_names()):
            raise Refusal(f"{self.label} gives only a model's own outputs, not {min(unknown)!r}")
        if {p.name for p in model.graph.parameters} != set(self._predictor.get_input_names()):
            raise Refusal(f"{self.label} takes only a model's own inputs")

    def exposes(self, name: str) -> bool:
        return name in self._predictor.get_output_names()

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        for name, value in inputs.items():
            self._predictor.get_input_handle(name).copy_from_cpu(np.array(value, order="C"))
        self._predictor.run()
        return [self._predictor.get_output_handle(name).copy_to_cpu() for name in names]
