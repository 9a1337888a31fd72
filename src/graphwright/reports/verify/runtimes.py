"""What runs a model. A runtime is imported only when it is opened, and with its telemetry off."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np

from graphwright.errors import GraphwrightError, UsageError
from graphwright.evaluation import evaluate
from graphwright.extras import import_extra
from graphwright.graph import Model
from graphwright.record import Record

Values: TypeAlias = dict[str, Any]  # arrays, or lists of them


class Settings(Record):
    device: str = "CPU"
    precision: str = "f32"


DEFAULT_SETTINGS = Settings()


class Refusal(UsageError):
    """A runtime would not load a model, or run it on some inputs."""


class Runtime:
    """One model, ready to run. Tensors go by the names that they have in `model`."""

    label: str

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        """The outputs, or else the tensors in `names`. No run leaves any state."""
        raise NotImplementedError

    def exposes(self, name: str) -> bool:
        return True


class Evaluator(Runtime):
    label = "graphwright's evaluator"

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        try:
            return evaluate(self.model, inputs, names)
        except UsageError as error:
            raise Refusal(str(error)) from error


class Unloaded(Runtime):
    """A model that its runtime would not load."""

    label = "a runtime that cannot load it"

    def __init__(self, model: Model, refusal: Refusal) -> None:
        super().__init__(model)
        self._refusal = refusal

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        raise self._refusal


class Native(Runtime):
    """A format's own runtime. `package` also names the extra that installs it."""

    package: ClassVar[str]

    @classmethod
    def is_installed(cls) -> bool:
        return find_spec(cls.package) is not None

    @classmethod
    def imported(cls) -> Any:
        return import_extra(cls.package, "running this model")

    @classmethod
    def install_hint(cls) -> str:
        return f'Install it with: pip install "graphwright[{cls.package}]"'

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        wanted = self.model.graph.output_names if names is None else names
        with self.refusing():
            values = self._run(inputs, tuple(wanted))
        return dict(zip(wanted, map(_plain, values), strict=True))

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        raise NotImplementedError

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except (GraphwrightError, MemoryError):
            raise
        except Exception as error:  # the runtimes' errors share no narrower class
            text = " ".join(str(getattr(error, "message", error)).split())
            raise Refusal(f"{self.label} says: {text[:500]}") from error


def _plain(value: Any) -> Any:
    """A value in the form that the evaluator gives it."""
    if value is None or isinstance(value, list):
        return [_plain(item) for item in value or ()]
    array = np.asarray(value)
    if array.dtype.kind not in "OSU":
        return array
    items = array.ravel().tolist()
    texts = [x.decode(errors="surrogateescape") if isinstance(x, bytes) else x for x in items]
    return np.array(texts, object).reshape(array.shape)


class OnnxRuntime(Native):
    """Its own optimiser is off, so that what runs is what the file says."""

    package = "onnxruntime"

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model)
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
        self._probe = lru_cache(1)(self._session)  # kept, so that a seeded generator moves on

    def _session(self, inner: tuple[str, ...]) -> Any:
        from graphwright.formats.onnx.schema import SCHEMA

        options = self._ort.SessionOptions()
        options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        source: str | bytes = str(self._path)
        if inner:  # protobuf merges messages that follow each other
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


class OpenVino(Native):
    package = "openvino"

    @classmethod
    def imported(cls) -> Any:
        """Importing its converter sends a usage event, and it does without one that is missing."""
        converter = "openvino.tools.ovc"
        if converter in sys.modules:
            return super().imported()
        sys.modules[converter] = None  # type: ignore[assignment]
        try:
            return super().imported()
        finally:
            del sys.modules[converter]

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model)
        ov = self.imported()
        self.label = f"OpenVINO {ov.__version__.partition('-')[0]} on {settings.device}"
        core, options = ov.Core(), {"INFERENCE_PRECISION_HINT": settings.precision}
        if settings.precision == "f32":  # or it may quantise activations unasked
            options["EXECUTION_MODE_HINT"] = "ACCURACY"
        is_virtual = settings.device.partition(":")[0] in ("AUTO", "BATCH", "HETERO", "MULTI")
        if settings.device != "CPU" and not is_virtual:
            devices = core.available_devices
            if settings.device not in {*devices, *(name.partition(".")[0] for name in devices)}:
                raise no_device(self.package, settings.device, devices)
        self._compile = partial(core.compile_model, device_name=settings.device, config=options)
        with self.refusing():
            self._network = core.read_model(path)
            self._whole = self._compile(self._network)
        self._probe = lru_cache(1)(self._exposing)
        if not is_virtual:
            actual = self._whole.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            if actual != settings.precision:
                raise UsageError(f"{self.label} cannot compute in {settings.precision} here")

    @cached_property
    def _names(self) -> set[str]:
        ports = (port for op in self._network.get_ops() for port in op.outputs())
        return {name for port in ports for name in port.get_names()}

    def _exposing(self, inner: tuple[str, ...]) -> Any:
        network = self._network.clone()
        network.add_outputs(list(inner))
        return self._compile(network)

    def exposes(self, name: str) -> bool:
        return name in self._names or name in self.model.graph.output_names

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        graph = self.model.graph
        inner = tuple(name for name in names if name not in graph.output_names)
        compiled = self._probe(inner) if inner else self._whole
        own = [parameter.name for parameter in graph.parameters]
        feeds = {_port(compiled.inputs, name, own): _typed(x) for name, x in inputs.items()}
        results = compiled.create_infer_request().infer(feeds)
        return [results[_port(compiled.outputs, name, graph.output_names)] for name in names]


def _port(ports: Sequence[Any], name: str, order: list[str]) -> int:
    """A port without names is known by its place."""
    named = [index for index, port in enumerate(ports) if name in port.get_names()]
    return named[0] if named else order.index(name)


def _typed(value: Any) -> Any:
    return value.astype(str) if value.dtype.kind == "O" else value


def no_device(package: str, device: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"{package} has no device {device!r}", f"It has: {', '.join(known)}.")
