"""Running an ONNX file in onnxruntime."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from graphwright.errors import UsageError
from graphwright.formats.runtime import Native, Settings, no_device
from graphwright.graph import Model


class OnnxRuntime(Native):
    """An onnxruntime session with graph optimisation off, so that the file runs as written."""

    package = "onnxruntime"
    takes_settings = True

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        self._ort, self._path = self.imported(), path
        self._ort.disable_telemetry_events()
        self.label = f"onnxruntime {self._ort.__version__}"
        providers = self._ort.get_available_providers()
        devices = {name.removesuffix("ExecutionProvider").upper(): name for name in providers}
        devices.pop("AZURE", None)  # which is a remote service
        if settings.device.upper() not in devices:
            raise no_device(self.package, settings.device, devices)
        if settings.precision != "f32":
            raise UsageError("onnxruntime computes in a model's own types: it takes no --precision")
        self._provider = devices[settings.device.upper()]
        with self.refusing():
            self._whole = self._session(())
        self._probe = lru_cache(1)(self._session)  # cached, so a seeded RNG advances between runs

    def _session(self, inner: tuple[str, ...]) -> Any:
        from graphwright.formats.onnx.schema import SCHEMA

        options = self._ort.SessionOptions()
        options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        source: str | bytes = str(self._path)
        if inner:  # add outputs by appending a message, which protobuf merges
            more = SCHEMA["ModelProto"](graph={"output": [{"name": name} for name in inner]})
            source = self._path.read_bytes() + more.SerializeToString()
            folder = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder, str(self._path.absolute().parent))
        return self._ort.InferenceSession(source, options, [self._provider], enable_fallback=False)

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        outputs = {output.name for output in self._whole.get_outputs()}
        inner = tuple(name for name in names if name not in outputs)
        session = self._probe(inner) if inner else self._whole
        values: list[Any] = session.run(list(names), dict(inputs))
        return values
