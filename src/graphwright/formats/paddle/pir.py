"""Parsing the JSON program of Paddle 3, whose form is called PIR."""

from __future__ import annotations

import json
from math import inf, nan
from operator import index
from typing import Any

from graphwright.errors import InvalidModel
from graphwright.formats.names import Names
from graphwright.formats.paddle.program import (
    DTYPES,
    Block,
    Operation,
    Program,
    Slots,
    Variable,
    check_nesting,
)
from graphwright.graph import DType

_SPECIAL_FLOATS = {"INF": inf, "-INF": -inf, "NaN": nan}

# An op whose name ends in _ overwrites its first input with its first output, but for these.
_OVERWRITES_SECOND = "assign_out_", "where_"
_UPDATES_STATISTICS = "batch_norm_", "sync_batch_norm_", "rnn_", "quantize", "moving_average"
_IGNORES_OLD_VALUE = "assign_value_", "full_"


def parse_pir(data: bytes) -> Program:
    try:
        document = json.loads(data)
        minor = max(index(document["base_code"].get("version", 1)) - 1, 0)  # 1 is Paddle 3.0's
        return _Parser().program(document["program"], (3, minor))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"the program is truncated or corrupt ({type(error).__name__}: {error})"
        raise InvalidModel(cause[:200], "Download or export it again.") from error


class _Parser:
    """Values have numbers in the file. Each becomes a variable, such as `conv2d_12`."""

    def __init__(self) -> None:
        self._values: dict[int, list[str]] = {0: []}  # several, for a vector; 0 is an omitted input
        self._variables: dict[str, Variable] = {}
        self._feeds: list[str] = []
        self._fetches: list[tuple[int, str, str]] = []
        self._weights: set[str] = set()
        self._names = Names()

    def program(self, module: Any, release: tuple[int, int]) -> Program:
        (region,) = module["regions"]
        self._names = Names(filter(None, map(_given_name, region["blocks"][0]["ops"])))
        block = self._block(region, 0)
        fetches = [(name, variable) for _, name, variable in sorted(self._fetches)]
        return Program(block, self._variables, self._feeds, fetches, sorted(self._weights), release)

    def _block(self, region: Any, depth: int) -> Block:
        check_nesting(depth)
        if not region["blocks"]:
            return Block(())
        (block,) = region["blocks"]
        local: set[str] = set()
        arguments = [x for a in block["args"] for x in self._define(a["#"], a, "argument", local)]
        operations, results = [], []
        for op in block["ops"]:
            if op["#"] == "2.yield":
                results = self._flat(op["I"])
            elif op["#"] in ("p", "1.data", "1.feed"):
                self._declare(op)
            elif op["#"] in ("0.combine", "0.split", "0.slice"):
                self._regroup(op)
            elif op["#"] == "1.fetch":
                (variable,), column = self._flat(op["I"]), int(_attributes(op)["col"])
                self._fetches.append((column, _given_name(op), variable))
            else:
                operations.append(self._operation(op, local, depth))
        return Block(operations, local, arguments, results, shares_results=True)

    def _declare(self, op: Any) -> None:
        """Declare a weight or an input."""
        name, (value,) = _given_name(op), [op["O"]] if op["#"] == "p" else op["O"]
        self._values[value["%"]] = [name]
        self._variables[name] = _variable(value["TT"])
        is_parameter = op["#"] == "p"  # it may have no record, as an RNN's dropout state has none
        if op["OA"][0] if is_parameter else any(_attributes(op, "OA").get("persistable", ())):
            self._weights.add(name)
        elif not is_parameter:
            self._feeds.append(name)

    def _regroup(self, op: Any) -> None:
        """Follow an op that packs tensors into a vector, or takes them out of one."""
        names = self._flat(op["I"])
        if op["#"] == "0.slice":
            names = [names[_attributes(op)["index"]]]
        groups = [names] if op["#"] == "0.combine" else [[name] for name in names]
        self._values.update(zip((value["%"] for value in op["O"]), groups, strict=True))

    def _operation(self, op: Any, local: set[str], depth: int) -> Operation:
        dialect, _, kind = op["#"].partition(".")
        kind = kind if dialect == "1" else op["#"]
        inputs: Slots = {place: self._values[value["%"]] for place, value in enumerate(op["I"])}
        blocks = [self._block(region, depth + 1) for region in op.get("regions", ())]
        attributes, stem = _attributes(op), kind.removesuffix("_")
        outputs: Slots = {}
        for place, value in enumerate(op["O"]):
            if place == 0 and _is_in_place(kind):
                outputs[0] = self._values[value["%"]] = inputs[int(kind in _OVERWRITES_SECOND)]
            else:
                outputs[place] = self._define(value["%"], value, stem, local)
        # The filler of an undefined variable is a scalar that claims the type of its later value.
        if kind == "full" and len(attributes["shape"]) < len(self._variables[outputs[0][0]].shape):
            return Operation("undefined", {}, outputs)
        if kind == "assign_out_":
            return Operation("assign", {0: inputs[0]}, outputs)
        return Operation(
            stem, {} if kind in _IGNORES_OLD_VALUE else inputs, outputs, attributes, blocks
        )

    def _define(self, number: int, value: Any, stem: str, local: set[str]) -> list[str]:
        if not number:  # an omitted output
            return []
        declared = value["TT"]
        types = declared["D"] if declared["#"] == "0.t_vec" else [declared]
        names = self._values[number] = [self._names.fresh(f"{stem}_{abs(number)}") for _ in types]
        self._variables.update(zip(names, map(_variable, types), strict=True))
        local.update(names)
        return names

    def _flat(self, operands: Any) -> list[str]:
        return [name for operand in operands for name in self._values[operand["%"]]]


def _is_in_place(kind: str) -> bool:
    is_marked = kind.endswith("_") and not any(part in kind for part in _UPDATES_STATISTICS)
    return is_marked or kind == "array_pop"


def _given_name(op: Any) -> str:
    """The name of a weight, an input or an output. Other ops have none."""
    if op["#"] not in ("p", "1.data", "1.feed", "1.fetch"):
        return ""
    name = op["A"][3] if op["#"] == "p" else _attributes(op)["name"]
    name.encode()  # JSON can spell a lone surrogate, which no output file can hold
    return str(name)


def _variable(declared: Any) -> Variable:
    if declared["#"] not in ("0.t_dtensor", "1.t_dense_tensor_array"):
        return Variable(DType.opaque, ())
    element, sizes, *_ = declared["D"]
    dtype = DTYPES.get(element["#"].partition(".")[2], DType.opaque)
    if not all(type(size) is int and abs(size) < 1 << 63 for size in sizes):
        raise ValueError(f"{sizes} is no shape")
    return Variable(dtype, tuple(sizes), declared["#"] != "0.t_dtensor")


def _attributes(op: Any, key: str = "A") -> dict[str, Any]:
    return {str(attribute["N"]): _value(attribute["AT"]) for attribute in op.get(key, ())}


def _value(attribute: Any) -> Any:
    if "VD" in attribute:
        return _SPECIAL_FLOATS[attribute["VD"]]
    value = attribute.get("D")
    if attribute["#"] == "0.a_array":
        return list(map(_value, value))
    if attribute["#"] == "1.a_scalar":  # its type's name, and then its parts
        return complex(*value[1:]) if len(value) > 2 else value[1]
    return complex(*value) if attribute["#"] in ("0.a_c64", "0.a_c128") else value
