"""`convert_model`, and the translation of its Python arguments to command-line syntax."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from graphwright.errors import UsageError
from graphwright.extras import import_extra
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.request import InputSpec
from graphwright.formats.pytorch.in_memory import EVERY_DIM, saved
from graphwright.graph import DType
from graphwright.mo.flags import IGNORED, SUPPORTED
from graphwright.mo.options import Options


class InputCutInfo(NamedTuple):
    """One item of `convert_model(input=...)`.

    - `name`: the input, or the inner tensor to cut at.
    - `shape`: a list of dims, or an OpenVINO shape.
    - `type`: a NumPy or OpenVINO element type.
    - `value`: a constant to freeze the input to.
    """

    name: str | None = None
    shape: Any = None
    type: Any = None
    value: Any = None


class LayoutMap(NamedTuple):
    """A value for `convert_model(layout=...)` that transposes an input or an output.

    - `source_layout`: its layout in the source model, such as "nchw".
    - `target_layout`: its layout in the result, such as "nhwc".
    """

    source_layout: Any = None
    target_layout: Any = None


def convert_model(input_model: Any = None, **keywords: Any) -> Any:
    """Convert a model, and return it as an `openvino.Model`. It needs OpenVINO installed.

    The keywords are the flags of the `mo` command, such as `input`, `input_shape` and
    `mean_values`, as text or as Python objects. `compress_to_fp16` defaults to False here.
    A `torch.nn.Module` needs `example_input`. Its dims stay dynamic wherever it allows that.
    """
    openvino = import_extra("openvino", "convert_model")
    input_model = saved(input_model, keywords.pop("example_input", None), EVERY_DIM)
    if "data_type" not in keywords:
        keywords.setdefault("compress_to_fp16", False)
    for name, flag in (SUPPORTED | IGNORED).items():
        if flag.kind != "text" and isinstance(keywords.get(name), str):
            keywords[name] = _truth(name, keywords[name])
    for name, as_option in _AS_OPTION.items():
        if keywords.get(name) is not None and not isinstance(keywords[name], str):
            keywords |= as_option(name, keywords.pop(name))
    with TemporaryDirectory() as folder:
        conversion = Options({"input_model": input_model, **keywords}).convert(Path(folder))
        for note in conversion.notes:
            warnings.warn(note, stacklevel=2)
        core = openvino.Core()
        core.set_property({"ENABLE_MMAP": False})  # the temporary files are deleted on return
        return core.read_model(conversion.files[0])


def _truth(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise UsageError(f"{name} is {text!r}, which is neither True nor False")
    return text.lower() == "true"


def _inputs(name: str, given: Any) -> dict[str, Any]:
    is_one = not isinstance(given, list | Mapping) or (given and _is_shape(given))
    if isinstance(given, Mapping):
        given = [(key, *(v if type(v) is tuple else [v])) for key, v in given.items()]
    items = [_cut_info(item) for item in ([given] if is_one else given)]
    if all(item.name for item in items):
        return {name: [_spec(item) for item in items]}
    if any(item._replace(shape=None) != InputCutInfo() or item.shape is None for item in items):
        raise UsageError("an input needs a name, unless only its shape is given")
    return {"input_shape": ",".join(_shape(item.shape) for item in items)}


def _cut_info(item: Any) -> InputCutInfo:
    """Parse one item of `input`. A tuple holds a name, a shape and a type, in any order."""
    if hasattr(item, "_fields"):
        return InputCutInfo(*item)
    fields = {}
    for part in item if isinstance(item, tuple) and not _is_shape(item) else [item]:
        fields["name" if isinstance(part, str) else "shape" if _is_shape(part) else "type"] = part
    return InputCutInfo(**fields)


def _spec(item: InputCutInfo) -> InputSpec:
    shape = None if item.shape is None else option_syntax.parse_shapes(_shape(item.shape))[0]
    dtype = None
    if item.type is not None:
        is_openvinos = hasattr(item.type, "to_dtype")
        dtype = DType.of(np.dtype(item.type.to_dtype() if is_openvinos else item.type))
    return InputSpec(item.name or "", dtype, shape, item.value)


def _is_dim(value: Any) -> bool:
    return value is None or isinstance(value, Integral) or type(value).__name__ == "Dimension"


def _is_shape(value: Any) -> bool:
    if isinstance(value, list | tuple | np.ndarray):
        return all(map(_is_dim, value))
    return type(value).__name__ in ("Shape", "PartialShape")


def _shape(shape: Any) -> str:
    if isinstance(shape, str):
        return shape
    return f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"


def _shapes(name: str, given: Any) -> dict[str, Any]:
    return {name: ",".join(map(_shape, [given] if _is_shape(given) else given))}


def _channels(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping) or np.isscalar(given) or not any(map(np.ndim, given)):
        return {name: given}
    return {name: ",".join(f"[{','.join(map(str, values))}]" for values in given)}


def _layouts(name: str, given: Any) -> dict[str, Any]:
    def text(layout: Any) -> str:
        if not hasattr(layout, "_fields"):
            return str(layout)
        return "->".join(str(side) for side in layout if side is not None)

    if isinstance(given, Mapping):
        return {name: [f"{key}({text(layout)})" for key, layout in given.items()]}
    return {name: [f"({text(layout)})" for layout in (given if type(given) is list else [given])]}


def _transform(name: str, given: Any) -> dict[str, Any]:
    def text(item: Any) -> str:
        kind, arguments = (item, {}) if isinstance(item, str) else item
        return f"{kind}[{';'.join(f'{key}={value!r}' for key, value in arguments.items())}]"

    return {name: ",".join(map(text, given if isinstance(given, list) else [given]))}


_AS_OPTION = {
    "input": _inputs,
    "input_shape": _shapes,
    "mean_values": _channels,
    "scale_values": _channels,
    "layout": _layouts,
    "source_layout": _layouts,
    "target_layout": _layouts,
    "transform": _transform,
}
