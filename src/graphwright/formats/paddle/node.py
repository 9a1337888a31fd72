"""The view of a Paddle op that readers get, and the registry of readers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.operators import Operators, one_to_one
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.paddle.program import DTYPES, Variable
from graphwright.formats.paddle.signature import Signature
from graphwright.graph import DType, Fact, Op, Origin, Tensor
from graphwright.ops.builder import Builder
from graphwright.record import Record

F = TypeVar("F", bound=Callable[..., Any])

OPERATORS = Operators("graphwright.formats.paddle.read")
_SIGNATURES: dict[str, Signature] = {}

# These steer training, placement or the choice of a kernel, or record a calibration.
_HINTS = frozenset(
    """
    activation_bits bit_length col enable_int8 exhaustive_search force_cpu force_fp32_output
    fuse_alpha fuse_beta fuse_brelu_threshold is_test mkldnn_data_type name onednn_data_type
    op_device op_namescope op_role op_role_var persistable place place_type quantization_type
    skip_quant stop_gradient struct_name support_int8 use_addto use_cudnn use_mkldnn use_onednn
    use_quantizer weight_bits with_quant_attr workspace_size_MB x_data_format y_data_format
    """.split()  # noqa: SIM905
)
_HINT_STARTS, _HINT_ENDS = ("@", "Scale_", "scale_"), ("_scale", "_threshold")
_SWITCHES = "fuse_", "fused_"  # a fusion for one backend, harmless while it is off


def reads(op_types: str, signature: str = "X") -> Callable[[F], F]:
    """Register a reader for these ops. `signature.py` explains the second argument."""
    _SIGNATURES.update(dict.fromkeys(op_types.split(), Signature.of(signature)))
    return OPERATORS.reads(*op_types.split())


def reads_unary(ops: Mapping[str, Op]) -> None:
    """Register ops without attributes that are each one elementwise op of ours."""
    for op_types, op in ops.items():
        reads(op_types)(one_to_one(op))


def signature_of(op_type: str) -> Signature | None:
    OPERATORS.get(op_type)  # imports the reader's module
    return _SIGNATURES.get(op_type)


class Body:
    """A branch or a loop's body, in which each name is written once.

    `fillers` are the places of a branch's outputs, or of a loop's inputs, that have no value yet.
    """

    def __init__(
        self,
        nodes: Sequence[SourceNode[Call]],
        inputs: Sequence[str],
        outputs: Sequence[str],
        fillers: Sequence[int],
    ) -> None:
        self.nodes, self.inputs, self.outputs, self.fillers = nodes, inputs, outputs, fillers
        # What is found by trial is kept, or nested loops would take exponential time.
        self.trial: list[Fact] = []
        self.refuted: set[tuple[int, int]] = set()


class Call(Record):
    """What a source node holds beside the names of its inputs and outputs."""

    attributes: Mapping[str, Any] = {}
    declared: Sequence[Variable | None] = ()  # the type of each output
    counts: Sequence[int] | None = None  # the number of inputs in each port, if it has a signature
    unknown_slots: Sequence[int | str] = ()
    bodies: Sequence[Body] = ()


ImportBody: TypeAlias = Callable[[Builder, Body, Sequence[Tensor]], list[Tensor]]


def _is_int(value: object) -> bool:
    return isinstance(value, int) and -(1 << 63) <= value < 1 << 63


def _is_number(value: object) -> bool:
    return isinstance(value, float) or _is_int(value)


_KINDS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "int": ("an integer", _is_int),
    "flag": ("true or false", _is_int),
    "float": ("a number", _is_number),
    "string": ("text", lambda value: isinstance(value, str)),
    "dtype": ("an element type", lambda value: isinstance(value, int | str)),
}


class PaddleNode(NodeView):
    """An op's attributes. A getter takes `a|b` for one that the two formats name differently."""

    def __init__(
        self,
        node: SourceNode[Call],
        release: tuple[int, int],
        import_body: ImportBody,
        notes: dict[str, Origin],
    ) -> None:
        self._origin, self._notes = node.origin, notes
        self._call, self._import_body, self.release = node.payload, import_body, release
        attributes, self.bodies = node.payload.attributes, node.payload.bodies
        super().__init__(node.origin.kind, attributes, node.outputs)
        self.unread = {
            name
            for name in self.unread - _HINTS
            if not (name.startswith(_HINT_STARTS) or name.endswith(_HINT_ENDS))
            and (attributes[name] or not name.startswith(_SWITCHES))
        }

    @property
    def declared_type(self) -> DType | None:
        """The element type that the file declares for the first output."""
        variable = next(iter(self._call.declared), None)
        return variable.dtype if variable and variable.dtype is not DType.opaque else None

    @property
    def declared_rank(self) -> int | None:
        variable = next(iter(self._call.declared), None)
        return len(variable.shape) if variable else None

    def element_type(self, name: str, default: DType) -> DType:
        """An element type, which the file may leave out or give as undefined."""
        return self.dtype(name, None) or default

    def note(self, text: str) -> None:
        """Tell the user something in the conversion's summary. Each text is shown once."""
        self._notes.setdefault(text, self._origin)

    def body(self, b: Builder, index: int, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        return self._import_body(b, self.bodies[index], inputs)

    def _get(self, name: str, kind: str, default: object) -> Any:
        return super()._get(next(filter(self.has, name.split("|")), name), kind, default)

    def _decode(self, name: str, kind: str) -> object:
        value, is_list = self._call.attributes[name], kind.endswith("s")
        items = value if is_list and isinstance(value, list) else [value]
        expected, is_valid = _KINDS[kind.removesuffix("s")]
        if any(isinstance(item, complex) for item in items):
            raise Unsupported(f"{name!r} is a complex number")
        if not all(map(is_valid, items)):
            wanted = f"a list of which each item is {expected}" if is_list else expected
            raise InvalidModel(f"{name!r} must be {wanted}, but is {repr(value)[:80]}")
        if kind != "dtype":
            return tuple(items) if is_list else value
        if value not in DTYPES and value != -1 and not str(value).startswith("Undefined"):
            raise Unsupported(f"its element type {value!r} is not supported")
        return DTYPES.get(value)
