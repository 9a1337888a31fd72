"""Running IR in OpenVINO."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from graphwright.errors import UsageError
from graphwright.extras import import_openvino
from graphwright.formats.runtime import Caller, Native, Settings, Values, no_device
from graphwright.graph import Model

_UNQUANTISED = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0, "KV_CACHE_PRECISION": "f32"}


class OpenVino(Native):
    package = "openvino"
    takes_settings = True

    @classmethod
    def imported(cls) -> Any:
        return import_openvino("running this model")

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model, path, settings)
        ov = self.imported()
        self.label = f"OpenVINO {ov.__version__.partition('-')[0]} on {settings.device}"
        core = ov.Core()
        options: dict[str, Any] = {"INFERENCE_PRECISION_HINT": settings.precision}
        is_virtual = settings.device.partition(":")[0] in ("AUTO", "BATCH", "HETERO", "MULTI")
        if settings.device != "CPU" and not is_virtual:
            devices = core.available_devices
            if settings.device not in {*devices, *(name.partition(".")[0] for name in devices)}:
                raise no_device(self.package, settings.device, devices)
        if settings.precision == "f32":  # otherwise OpenVINO may quantise activations
            options["EXECUTION_MODE_HINT"] = "ACCURACY"
            _keep_activations(core, core.available_devices if is_virtual else [settings.device])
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

    def start(self, names: Sequence[str]) -> Caller:
        with self.refusing():
            request = self._request(names)

        def call(inputs: Mapping[str, Any]) -> Values:
            with self.refusing():
                return dict(zip(names, self._infer(request, inputs, names), strict=True))

        return call

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        return self._infer(self._request(names), inputs, names)

    def _request(self, names: Sequence[str]) -> Any:
        inner = tuple(name for name in names if name not in self.model.graph.output_names)
        return (self._probe(inner) if inner else self._whole).create_infer_request()

    def _infer(self, request: Any, inputs: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
        graph, compiled = self.model.graph, request.get_compiled_model()
        own = [parameter.name for parameter in graph.parameters]
        feeds = {_port(compiled.inputs, name, own): _typed(x) for name, x in inputs.items()}
        results = request.infer(feeds)
        return [results[_port(compiled.outputs, name, graph.output_names)] for name in names]


def _keep_activations(core: Any, devices: Sequence[str]) -> None:
    """Stop the quantising of the KV cache, and of what is multiplied with compressed weights.

    Each property is set for each real device that has it, so virtual devices inherit it.
    """
    for device in devices:
        known = core.get_property(device, "SUPPORTED_PROPERTIES")
        core.set_property(device, {key: x for key, x in _UNQUANTISED.items() if key in known})


def _port(ports: Sequence[Any], name: str, order: list[str]) -> int:
    """The index of the port with this name. An unnamed port is found by its position."""
    named = [index for index, port in enumerate(ports) if name in port.get_names()]
    return named[0] if named else order.index(name)


def _typed(value: Any) -> Any:
    return value.astype(str) if value.dtype.kind == "O" else value
