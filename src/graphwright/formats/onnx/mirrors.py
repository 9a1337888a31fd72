"""Reading and writing the ops that mirror ONNX's own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from inspect import get_annotations, signature
from itertools import zip_longest
from typing import TYPE_CHECKING

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.mirror import Mirror

if TYPE_CHECKING:
    from graphwright.formats.onnx.emit import OnnxBuilder
    from graphwright.rewrite import Replacement

_GETTERS = {
    "int": OnnxNode.int,
    "float": OnnxNode.float,
    "str": OnnxNode.string,
    "tuple[int, ...]": OnnxNode.ints,
    "tuple[float, ...]": OnnxNode.floats,
}


def read_mirrors(kinds: Iterable[type[Mirror]]) -> None:
    for kind in kinds:
        _register_reader(kind)


def write_mirrors(kinds: Iterable[type[Mirror]]) -> None:
    from graphwright.formats.onnx.emit import writes

    for kind in kinds:
        since = None if kind.domain else kind.versions[0]
        writes(kind, since=since, domain=kind.domain or None)(_write)


def _register_reader(kind: type[Mirror]) -> None:
    @reads(kind.__name__, domain=kind.domain)
    def read(b: Builder, node: OnnxNode, *inputs: Tensor | None) -> Sequence[Tensor]:
        _check_inputs(kind, inputs)
        for name, supported in kind.only.items():
            if _GETTERS[type(supported).__name__](node, name, supported) != supported:
                raise Unsupported(f"only {supported!r} is supported for the attribute {name!r}")
        attributes = {
            name: _GETTERS[hint](node, name, getattr(kind, name, ...))
            for name, hint in _attribute_types(kind).items()
        }
        last = max(filter(node.wants, range(len(node.outputs))), default=0)
        outputs = tuple(map(node.wants, range(last + 1)))
        version = max((v for v in kind.versions if v <= node.opset), default=node.opset)
        return b.node(kind(outputs, version, **attributes), *inputs).outputs


def _check_inputs(kind: type[Mirror], inputs: Sequence[Tensor | None]) -> None:
    _, _, *parameters = signature(kind.build).parameters.values()
    if len(inputs) > len(parameters) and parameters[-1].kind != parameters[-1].VAR_POSITIONAL:
        raise Unsupported(f"it has {len(inputs)} inputs; {len(parameters)} are supported")
    for parameter, tensor in zip_longest(parameters, inputs[: len(parameters)]):
        if tensor is None and parameter.default is parameter.empty:
            raise InvalidModel(f"the input {parameter.name!r} is missing")


def _write(b: OnnxBuilder, op: Mirror, *inputs: Tensor | None) -> Replacement:
    if not op.holds_in(b.opset, *inputs):
        return None
    kind = type(op)
    attributes = {
        name: getattr(op, name)
        for name in _attribute_types(kind)
        if getattr(op, name) != getattr(kind, name, None)
    }
    pairs = zip(b.root.outputs, op.outputs, strict=True)
    facts = [tensor.fact if listed else None for tensor, listed in pairs]
    name = f"{op.domain}.{op.kind}" if op.domain else op.kind
    if None in facts:
        return b.emit(name, inputs, facts, **attributes)
    return b.onnx(name, *inputs, **attributes)


def _attribute_types(kind: type[Mirror]) -> dict[str, str]:
    hints = {name: hint for base in kind.__mro__ for name, hint in get_annotations(base).items()}
    own = kind.fields[len(Mirror.fields) :]
    return {name: hints[name].removesuffix(" | None") for name in own}
