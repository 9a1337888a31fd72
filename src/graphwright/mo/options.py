"""Translating Model Optimizer's options to a conversion."""

from __future__ import annotations

import re
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphwright.errors import Unsupported, UsageError, unknown_name
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.mo.flags import EXCLUSIVE, IGNORED, REFUSED, SUPPORTED
from graphwright.pipeline.api import STATIC_DIMS_NOTE, Conversion, Source, convert_with
from graphwright.pipeline.options import (
    ConvertOptions,
    LoadOptions,
    as_tuple,
    parsed_format_options,
)
from graphwright.pipeline.plugins import load_extension, load_installed

_IS_FP16 = {"fp16": True, "half": True, "fp32": False, "float": False}
_STATEFUL = re.compile(
    r"\s*MakeStateful\[\s*param_res_names\s*=\s*\"?(\{.*\})\"?\s*\]\s*", re.DOTALL
)


class Options:
    """Validated options. Values are command-line text, or were parsed by `convert_model`."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        used = {name for name, value in self._values.items() if value is not False}
        for name in self._values:
            if name in REFUSED and name in used:
                raise UsageError(f"--{name} is not supported: {REFUSED[name]}")
            if name not in (*SUPPORTED, *IGNORED, *REFUSED):
                raise unknown_name("option", name, SUPPORTED)
        for first, second in EXCLUSIVE:
            if {first, second} <= used:
                raise UsageError(f"--{first} and --{second} cannot be given together")
        if self._get("framework", "onnx") not in ("onnx", "tf"):
            raise UsageError(f"{self._get('framework')} models are not read; export to ONNX first")

    @property
    def source(self) -> Source:
        for name in ("input_model", "saved_model_dir", "input_meta_graph"):
            if name in self._values:
                source: Source = self._values[name]
                return source
        raise UsageError("there is no model to convert", "Give --input_model or --saved_model_dir.")

    @property
    def name(self) -> str:
        default = "model"
        if "saved_model_dir" in self._values:
            default = "saved_model"
        elif isinstance(self.source, str | Path):
            default = Path(self.source).absolute().stem
        name: str = self._get("model_name", default)
        if not name or Path(name).name != name:
            raise UsageError(f"the model name {name!r} is not a file name", "Use --output_dir.")
        return name

    def convert(self, folder: Path, progress: Progress | None = None) -> Conversion:
        """Convert to a reshapeable IR, unless --static_shape is set or the model prevents it."""
        static = ConvertOptions(self._load_options(), fp16=self._is_fp16(), mapping=True)
        path = folder / f"{self.name}.xml"
        self._load_extensions()
        if self._get("static_shape"):
            return _with_notes(convert_with(self.source, path, static, progress))
        reshapeable = static.load.replace(request=static.load.request.replace(reshapeable=True))
        try:
            return convert_with(self.source, path, static.replace(load=reshapeable), progress)
        except Unsupported as error:
            conversion = convert_with(self.source, path, static, progress)
            return _with_notes(conversion, f"the result is not reshapeable: {error.cause}")

    def _get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)

    def _load_extensions(self) -> None:
        given = self._get("extensions", ())
        paths = str(given).split(",") if isinstance(given, str | Path) else given
        load_installed()  # first, so that a file can override an installed extension
        for path in filter(None, paths):
            if not str(path).endswith(".py"):
                raise UsageError(
                    f"{str(path)!r} is not a graphwright extension, which is a .py file",
                    "Model Optimizer's extensions and OpenVINO's libraries cannot be loaded.",
                )
            load_extension(path)

    def _load_options(self) -> LoadOptions:
        for name in ("source_layout", "target_layout"):
            if any("->" in text for text in as_tuple(self._get(name, ()))):
                raise UsageError(f"--{name} takes no arrow", "Use --layout.")
        scale = self._get("scale")
        return LoadOptions(
            self._request(),
            batch=self._get("batch"),
            mean=self._get("mean_values"),
            scale=self._get("scale_values")
            if scale is None
            else option_syntax.parse_number(str(scale)),
            reverse_channels=self._get("reverse_input_channels", False),
            layout=self._get("layout") or self._get("source_layout", ()),
            target_layout=self._get("target_layout", ()),
            state=self._state(),
            name=self.name,
        )

    def _request(self) -> Request:
        inputs, shapes = self._get("input", ()), self._get("input_shape")
        checkpoint, tags = self._get("input_checkpoint"), self._get("saved_model_tags", ())
        is_text = isinstance(inputs, str)
        if "batch" in self._values and _gives_shapes(inputs):
            raise UsageError("--batch cannot be given together with shapes in --input")
        return Request(
            inputs=() if is_text else tuple(inputs),
            input_lists=(inputs,) if is_text else (),
            outputs=as_tuple(self._get("output", ())),
            frozen_lists=as_tuple(self._get("freeze_placeholder_with_value", ())),
            shapes=tuple(option_syntax.parse_shapes(shapes)) if shapes else (),
            options=parsed_format_options({"tags": tags, "checkpoint": checkpoint}),
        )

    def _is_fp16(self) -> bool:
        data_type, compress = self._get("data_type"), self._get("compress_to_fp16")
        if data_type is None:
            return compress is not False
        fp16 = _IS_FP16.get(data_type.lower())
        if fp16 is None:
            raise UsageError(f"--data_type is {data_type!r}, but must be FP16 or FP32")
        if compress not in (None, fp16):
            raise UsageError("--data_type and --compress_to_fp16 contradict each other")
        return fp16

    def _state(self) -> dict[str, str]:
        transform = self._get("transform")
        if not transform:
            return {}
        if match := _STATEFUL.fullmatch(transform):
            with suppress(SyntaxError, ValueError, TypeError, AttributeError, RecursionError):
                return {str(key): str(value) for key, value in literal_eval(match[1]).items()}
        raise UsageError(
            f"--transform {transform} is not supported",
            "Only MakeStateful[param_res_names={'in':'out'}] is. OpenVINO can apply LowLatency2 "
            "to the result, and NNCF can prune it.",
        )


def _gives_shapes(inputs: str | list[InputSpec]) -> bool:
    with suppress(UsageError):  # the text may parse once the model's tensor names are known
        specs = option_syntax.parse_inputs(inputs) if isinstance(inputs, str) else inputs
        return any(spec.shape is not None and spec.value is None for spec in specs)
    return False


def _with_notes(conversion: Conversion, *more: str) -> Conversion:
    """Drop the note on static dims, which names a flag that `mo` lacks, and add others."""
    notes = (note for note in conversion.notes if note != STATIC_DIMS_NOTE)
    return conversion.replace(notes=(*more, *notes))
