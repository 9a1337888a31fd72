"""Parsing the JSON of torch's export schema, version 8. Every value's type is checked here."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.operators import qualified
from graphwright.formats.pytorch import pytree
from graphwright.formats.pytorch.program import (
    Argument,
    Body,
    Call,
    Extent,
    Foreign,
    Formula,
    Meta,
    Port,
    Program,
    Ref,
)
from graphwright.graph import DType, Origin

T = TypeVar("T")

SCHEMA_VERSION = 8
_COMMON_TYPES = "u8 i8 i16 i32 i64 f16 f32 f64 dynamic c64 c128 boolean bf16"
_NEWER_TYPES = "u16 f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz f8e8m0 u32 u64"
SCALAR_TYPES = {
    code: DType[name]
    for first, names in ((1, _COMMON_TYPES), (28, _NEWER_TYPES))
    for code, name in enumerate(names.split(), first)
}
_STRIDED = 7
_NUMBERS = {"sym_int": DType.i64, "sym_float": DType.f64, "sym_bool": DType.boolean}
_PLACEMENT = frozenset({"device", "memory_format", "pin_memory", "non_blocking"})
_STORED = {"parameter", "buffer", "tensor_constant"}


@contextmanager
def parsing(what: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InvalidModel(f"{what} is truncated or corrupt: {cause}") from error


def parse_program(text: bytes) -> Program:
    with parsing("the program"):
        program = json.loads(text)
        if (major := program["schema_version"]["major"]) != SCHEMA_VERSION:
            raise Unsupported(f"its schema has version {major}, and only {SCHEMA_VERSION} is read")
        module = program["graph_module"]
        body, signature = _Graph(module["graph"]).body(), module["signature"]
        inputs = tuple(map(_input_port, signature["input_specs"]))
        outputs = tuple(map(_output_port, signature["output_specs"]))
        call, fields = module["module_call_graph"][0]["signature"], _namedtuple_fields(module)
        input_names = pytree.input_names(call["in_spec"], call.get("forward_arg_names"), fields)
        output_names = pytree.output_names(call["out_spec"], fields)
        for ports, values, names in (
            (inputs, body.inputs, input_names),
            (outputs, body.outputs, output_names),
        ):
            if len(ports) != len(values) or sum(p.role == "user" for p in ports) != len(names):
                raise ValueError("its signature does not match its graph")
        ranges = {
            name: (_bound(span["min_val"]), _bound(span["max_val"]))
            for name, span in program["range_constraints"].items()
        }
        return Program(body, inputs, outputs, input_names, output_names, ranges)


def tensor_meta(entry: Any) -> Meta:
    dtype = SCALAR_TYPES.get(entry["dtype"], DType.dynamic)
    sizes, strides = (tuple(map(_extent, entry[key])) for key in ("sizes", "strides"))
    if entry["layout"] != _STRIDED:
        raise Unsupported("it has a sparse tensor", "Call to_dense() on it before the export.")
    if len(sizes) != len(strides) or any(type(size) is int and size < 0 for size in sizes):
        raise ValueError("a tensor has invalid sizes")
    return Meta(dtype, sizes, strides, _extent(entry["storage_offset"]), str(entry["device"]))


def typed(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{str(value)[:40]!r} is not of type {kind.__name__}")
    return value


class _Graph:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._tensors: dict[str, Ref | None] = {
            name: Ref(name, tensor_meta(entry)) for name, entry in graph["tensor_values"].items()
        }
        self._tensors |= dict.fromkeys(_tokens(graph))
        for kind in _NUMBERS:  # in a list that also has tensors, a number is saved as one
            self._tensors |= {name: _number(name, kind) for name in graph[f"{kind}_values"]}

    def body(self) -> Body:
        graph = self._graph
        inputs, outputs = (tuple(map(self._argument, graph[key])) for key in ("inputs", "outputs"))
        return Body(inputs, tuple(map(self._call, graph["nodes"])), outputs)

    def _call(self, node: Any) -> Call:
        target = node["target"].split(".")
        if target[:2] == ["torch", "ops"]:
            namespace, name, overload = (*target, "")[2:5]
        else:  # a function of numbers, such as operator.add or torch.sym_max
            namespace, name, overload = "python", target[-1], ""
        names, args = [], []
        for given in node["inputs"]:
            key, value = typed(str, given["name"]), self._argument(given["arg"])
            if key not in _PLACEMENT and (key, value) != ("layout", None):
                names.append(key if overload else "")
                args.append(value)
        outputs = tuple(_flat(tuple(map(self._argument, node["outputs"]))))
        own = node.get("name") or next((ref.name for ref in outputs if ref), name)
        origin = Origin(_scope(node["metadata"]) + own, f"{namespace}.{name}")
        op = qualified(name, "" if namespace == "aten" else namespace)
        return Call(origin, op, overload, tuple(names), tuple(args), outputs)

    def _argument(self, union: Any) -> Argument:
        ((tag, value),) = union.items()
        return self._value(tag.removeprefix("as_"), value)

    def _value(self, kind: str, value: Any) -> Argument:
        match kind:
            case "tensor":
                return self._tensors[value["name"]]
            case "int":
                return typed(int, value)
            case "float":
                return float(value)  # infinities and NaN are written as text
            case "bool":
                return typed(bool, value)
            case "string":
                return typed(str, value)
            case "sym_int" | "sym_float" | "sym_bool" if "as_name" in value:
                return _number(typed(str, value["as_name"]), kind)
            case "sym_int" | "sym_float" | "sym_bool" | "optional_tensor":
                return self._argument(value)
            case "none" | "device" | "memory_format":
                return None
            case "layout" if value == _STRIDED:
                return None
            case "scalar_type" if value in SCALAR_TYPES:
                return SCALAR_TYPES[value]
            case "complex":
                return complex(float(value["real"]), float(value["imag"]))
            case "graph":
                return _Graph(value["graph"]).body()
            case "nested_tensors" | "int_lists" | "float_lists":
                inner = kind.removeprefix("nested_").replace("_list", "")
                return tuple(self._value(inner, item) for item in value)
            case _ if kind.endswith("s"):
                return tuple([self._value(kind[:-1], item) for item in value])
        return Foreign(kind.replace("_", " "))


def _tokens(graph: Any) -> Iterator[str]:
    """The tensors that only keep side effects in order, such as the check after an inverse."""
    for node in graph["nodes"]:
        if node["target"] == "torch.ops.higher_order.with_effects":
            for token in (node["inputs"][0]["arg"], node["outputs"][0]):
                yield token["as_tensor"]["name"]


def _number(name: str, kind: str) -> Ref:
    return Ref(name, Meta(_NUMBERS[kind], is_number=True))


def _flat(argument: Argument) -> Iterator[Ref | None]:
    if isinstance(argument, tuple):
        for item in argument:
            yield from _flat(item)
    else:
        yield argument if isinstance(argument, Ref) else None


def _scope(metadata: Any) -> str:
    """The path of the module that made a node, such as `layer1/0/conv1/`."""
    innermost = metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    return "".join(f"{part}/" for path in innermost[1:2] for part in path.split(".") if part)


def _extent(union: Any) -> Extent:
    if "as_int" in union:
        return typed(int, union["as_int"])
    text, hint = union["as_expr"]["expr_str"], union["as_expr"].get("hint")
    return Formula(typed(str, text), hint and typed(int, hint["as_int"]))


def _bound(value: object) -> int | None:
    return None if value is None else typed(int, value)


def _input_port(union: Any) -> Port:
    ((role, spec),) = union.items()
    if role in _STORED:
        return Port("stored", typed(str, spec[f"{role}_name"]))
    return Port("user" if role in ("user_input", "constant_input") else "other")


def _output_port(union: Any) -> Port:
    ((role, spec),) = union.items()
    if role.endswith("_mutation"):
        owner = role.removesuffix("_mutation")
        return Port("stored" if owner in _STORED else "mutated", typed(str, spec[f"{owner}_name"]))
    return Port("user" if role in ("user_output", "loss_output") else "other")


def _namedtuple_fields(module: Any) -> dict[str, list[str]]:
    known = module.get("treespec_namedtuple_fields", {})
    return {name: entry["field_names"] for name, entry in known.items()}
