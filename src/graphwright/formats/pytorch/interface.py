"""A program as a source graph: its inputs, weights, outputs and state, around its steps."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf

from graphwright import dims
from graphwright.dims import Dim, SymbolTable
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.request import DimSpec, DynamicDim, InputSpec
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode
from graphwright.formats.names import Names
from graphwright.formats.pytorch.archive import Archive, Placement
from graphwright.formats.pytorch.formulas import parse_formula
from graphwright.formats.pytorch.functionalise import Functionaliser, Variable
from graphwright.formats.pytorch.importer import Node, Payload, TorchImporter, source_nodes
from graphwright.formats.pytorch.node import as_computed
from graphwright.formats.pytorch.program import Argument, Extent, Meta, Program, Ref
from graphwright.graph import DType, Origin, Tensor
from graphwright.ops.builder import Builder

_UNBOUNDED = 2**31 - 1


class Interface:
    def __init__(self, program: Program, archive: Archive, importer: TorchImporter) -> None:
        self.notes: list[str] = []
        self._program, self._archive, self._request = program, archive, importer.request
        steps = program.body.steps
        self._names = Names(ref.name for step in steps for ref in step.outputs if ref)
        self._functionaliser = Functionaliser(self._names, importer.is_known)
        self._symbols = SymbolTable()
        self._inputs: list[InputSpec] = []
        self._nodes: list[Node] = []
        self._roots: list[Node] = []
        self._updates: dict[str, str] = {}
        self._fed: dict[str, tuple[Ref, Variable]] = {}  # by the name in the graph
        self._stored: dict[str, tuple[Ref, Variable]] = {}  # by the qualified name
        self._tied: dict[Placement, tuple[Ref, Variable]] = {}

    def source_graph(self) -> SourceGraph[Payload]:
        program, functionaliser = self._program, self._functionaliser
        names = map(self._names.claim, program.input_names)
        fed = iter([*names])
        wished = [name or "output" for name in program.output_names]
        outputs = list(map(self._names.claim, wished))
        inputs = [
            self._user_input(next(fed), x) if port.role == "user" else self._weight(port.name, x)
            for port, x in zip(program.inputs, program.body.inputs, strict=True)
        ]
        results = functionaliser.run(program.body, inputs, keeps_names=True)
        # All are read before any is stored, since one buffer's new value may be another's old one.
        values = list(zip(program.outputs, map(functionaliser.content, results), strict=True))
        for port, value in values:
            if port.role in ("stored", "mutated"):
                self._mutate(self._stored if port.role == "stored" else self._fed, port.name, value)
        returned = [value for port, value in values if port.role == "user"]
        named = map(self._output, wished, outputs, returned)
        outputs = [name for name in named if name] + self._add_state()
        if not outputs:
            raise Unsupported("the program returns no tensor")
        self._note_changed_inputs()
        ends = (name for node in self._nodes for name in node.inputs)
        nodes = [*source_nodes(functionaliser.steps, ends), *self._nodes]
        return SourceGraph(
            nodes, self._inputs, outputs, self._roots, enforces_dims=True, updates=self._updates
        )

    def _user_input(self, name: str, given: Argument) -> Variable | None:
        if not isinstance(given, Ref):  # the export has made it a constant
            return None
        self._inputs.append(self._spec(name, given.meta))
        self._fed[given.name] = entry = _entry(name, given.meta)
        return entry[1]

    def _spec(self, name: str, meta: Meta) -> InputSpec:
        return InputSpec(name, meta.dtype, tuple(map(self._dim, meta.sizes)))

    def _dim(self, size: Extent) -> DimSpec:
        """A formula such as `4*s0` is a dim of its own, which keeps the formula's bounds."""
        dim = size if isinstance(size, int) else parse_formula(size.text, self._symbol)
        if dim is None or isinstance(dim, int):
            return DynamicDim() if dim is None else max(dim, 0)
        low, high = dims.lowest(dim), dims.highest(dim)
        return DynamicDim(str(dim), int(max(low, 0)), int(high) if 0 < high < _UNBOUNDED else None)

    def _symbol(self, name: str) -> Dim:
        low, high = self._program.ranges.get(name, (None, None))
        if low is not None and high is not None and low > high:
            raise InvalidModel(f"no size is in the range of {name!r}")
        # torch records a least size of 2 for any dynamic dim, and does not enforce it.
        return self._symbols.named(name, low if low and low > 2 else 0, high or inf)

    def _weight(self, name: str, given: Argument) -> Variable | None:
        if not (name and isinstance(given, Ref)):  # a script object, or a token for side effects
            return None
        placement = self._archive.placement(name)
        if placement not in self._tied:
            self._tied[placement] = _entry(self._names.claim(name), given.meta)
        self._stored[name] = self._tied[placement]
        return self._stored[name][1]

    def _mutate(self, owners: dict[str, tuple[Ref, Variable]], name: str, value: object) -> None:
        """A decomposed program returns what is to be copied into each tensor that it changes."""
        if name not in owners or not isinstance(value, Ref):
            raise InvalidModel(f"it has no valid new value for {name!r}")
        self._functionaliser.copy(owners[name][1], value, Origin(name, "mutation"))

    def _output(self, wished: str, name: str, value: Argument) -> str | None:
        if isinstance(value, int | float):
            self._add(name, "output", lambda b: b.constant(value))
        elif not isinstance(value, Ref):
            return None
        elif value.name == wished and any(spec.name == wished for spec in self._inputs):
            return wished
        else:
            self._add(name, "output", partial(_cast, value.meta.dtype), value.name)
        if name != wished:
            self.notes.append(f"the name {wished!r} is taken, so that output is {name!r}")
        return name

    def _add_state(self) -> list[str]:
        """Add the stored tensors. Returns the outputs for the state, if the target keeps none."""
        outputs, seen = [], set()
        for name, (first, variable) in self._stored.items():
            if first.name in seen:
                continue
            seen.add(first.name)
            if variable.is_restrided:
                self.notes.append(
                    f"forward changes the shape or the strides of {name!r} in place, "
                    "and each call of the result starts from the saved ones"
                )
            weight = partial(_constant, self._archive, name)
            if not variable.version:
                self._add(first.name, "weight", weight)
                continue
            self._check_unshared(name)
            after = self._updates[first.name] = self._names.fresh(f"next_{first.name}")
            if self._request.has_variables:
                read = self._add(first.name, "state", partial(_read_value, first.name, weight))
                store = partial(_assign, first.name)
                # A variable that is only written still needs its ReadValue, which declares it.
                self._roots += read, self._add(after, "state", store, variable.ref.name)
                if first.name != name:
                    self.notes.append(f"a name is taken, so the state {name!r} is {first.name!r}")
            else:
                self._inputs.append(self._spec(first.name, first.meta))
                self._add(after, "output", partial(_cast, first.meta.dtype), variable.ref.name)
                outputs.append(after)
                if (first.name, after) != (name, f"next_{name}"):
                    self.notes.append(
                        f"a name is taken, so the state {name!r} is "
                        f"the input {first.name!r} and the output {after!r}"
                    )
        if outputs:
            self.notes.append(
                "the buffers that forward changes are inputs: start each with its value in the "
                "module, and then feed it the output next_NAME"
            )
        return outputs

    def _check_unshared(self, name: str) -> None:
        own = self._archive.placement(name)
        if any(other.member == own.member and other != own for other in self._tied):
            raise Unsupported(
                f"it writes to {name!r}, which shares its storage with another weight"
            )

    def _note_changed_inputs(self) -> None:
        for first, variable in self._fed.values():
            if variable.version:
                self.notes.append(
                    f"forward changes its input {first.name!r} in place, and the result does not; "
                    f"the new value is the tensor {variable.ref.name!r}"
                )

    def _add(self, name: str, kind: str, build: Callable[..., Tensor], *inputs: str) -> Node:
        self._nodes.append(SourceNode(Origin(name, kind), inputs, [name], build))
        return self._nodes[-1]


def _entry(name: str, meta: Meta) -> tuple[Ref, Variable]:
    return (first := Ref(name, meta)), Variable(first)


def _cast(dtype: DType, b: Builder, x: Tensor) -> Tensor:
    return b.cast(x, dtype)


def _constant(archive: Archive, name: str, b: Builder) -> Tensor:
    return b.constant(archive.weight(name))


def _read_value(name: str, initial: Callable[[Builder], Tensor], b: Builder) -> Tensor:
    from graphwright.ops.state import ReadValue

    first = initial(b)
    first = as_computed(b, first)
    return b(ReadValue(name, first.dtype, first.fact.static_shape), first)


def _assign(name: str, b: Builder, value: Tensor) -> Tensor:
    from graphwright.ops.state import Assign

    return b(Assign(name), as_computed(b, value))
