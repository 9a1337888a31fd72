"""The base class of all ops, and the Parameter, Result and Constant ops."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from graphwright.errors import Unsupported
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import VALUE_LIMIT, Fact
from graphwright.graph.weights import Array, Weight
from graphwright.record import Record

if TYPE_CHECKING:
    from graphwright.graph.inference import Inference
    from graphwright.graph.structure import Graph


class Effect(Enum):
    PURE = auto()  # may be folded, merged and hoisted
    RANDOM = auto()  # two runs may differ; removed only when unused
    STATEFUL = auto()  # kept even when its outputs are unused


_WITH_CONTRACT: set[type] = set()


if TYPE_CHECKING:
    _Metaclass = type
else:
    _Metaclass = type(Protocol)


class _OpClass(_Metaclass):
    """The type of op classes. Unlike `type` itself, it can be exchanged for `_Guarded`.

    Its base lets an extension's op also inherit from an abstract class or a protocol.
    """

    __instancecheck__, __subclasscheck__ = type.__instancecheck__, type.__subclasscheck__


class _Guarded(_OpClass):
    """Makes `isinstance` and `match` follow what an op declares, and not what it inherits.

    That is slower, so a class has this type only once a subclass has not conformed to it.
    """

    def __instancecheck__(cls, op: Any) -> bool:
        try:
            return cls in op.__class__.counts_as
        except AttributeError:
            return False

    def __subclasscheck__(cls, kind: type) -> bool:
        return cls in getattr(kind, "counts_as", ())


class Op(Record, metaclass=_OpClass):
    """An operation. Its fields are its attributes, and must be hashable.

    `infer` and `evaluate` take one argument for each input, and None for an absent one.

    The docstring of a core op or family is a contract, which rules rely on. A subclass inherits
    code, but not that contract: it counts as an instance of a core base only if it declares
    `conforms=True`. So every rule and pass leaves an undeclared subclass alone. A `generic` base,
    such as Composite, has no contract.
    """

    purity: ClassVar[Effect] = Effect.PURE
    dialect: ClassVar[str] = ""  # the framework that it belongs to; empty for a core op
    commutative: ClassVar[bool] = False
    costly: ClassVar[bool] = False  # its attributes can make it slow even on small tensors
    counts_as: ClassVar[frozenset[type]]  # itself, and the bases that it may be taken for

    def __init_subclass__(cls, *, conforms: bool = False, generic: bool = False) -> None:
        super().__init_subclass__()
        match cls.__module__.split("."):
            case ["graphwright", "ops", *packages, _]:
                cls.dialect = "".join(packages)
                if not packages and not generic:
                    _WITH_CONTRACT.add(cls)
        bases = {kind for base in cls.__bases__ for kind in getattr(base, "counts_as", ())}
        cls.counts_as = frozenset({cls, *(bases if conforms else bases - _WITH_CONTRACT)})
        if type(cls) is _Guarded:
            cls.__class__ = _OpClass  # type: ignore[method-assign,assignment]
        for base in bases - cls.counts_as:
            base.__class__ = _Guarded
        for claim in ("commutative", "infer_values"):  # these follow from a contract
            owner = next(base for base in cls.__mro__ if claim in vars(base))
            if owner not in cls.counts_as:
                setattr(cls, claim, getattr(Op, claim))

    @classmethod
    def inherits_from(cls, *bases: object) -> bool:
        """Like `issubclass`, except that an extension's op need not conform to the base."""
        is_ours = cls.__module__.startswith("graphwright.")
        return any(base in (cls.counts_as if is_ours else cls.__mro__) for base in bases)

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def qualified_kind(self) -> str:
        """The display name, with the dialect if any: `Gelu` or `microsoft.Gelu`."""
        return f"{self.dialect}.{self.kind}" if self.dialect else self.kind

    @property
    def effect(self) -> Effect:
        return self.purity

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return ()

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        return self

    def infer(self, ctx: Inference, /, *inputs: Any, **_: Any) -> Fact | Sequence[Fact]:
        """The facts of the outputs. Raises InvalidModel for inputs that can never work."""
        raise NotImplementedError

    def output_types(self, *inputs: Any, **_: Any) -> Sequence[DType]:
        """The output types. Inference falls back on this when `infer` needs an unknown rank."""
        return [inputs[0].dtype]

    def infer_values(self, *inputs: Any, **_: Any) -> Array | Sequence[Array] | None:
        """Symbolic values of small outputs, as object arrays with None for unknown elements.

        Called only when every input has values and some of them are symbolic.
        """
        return None

    def evaluate(self, *inputs: Any, **_: Any) -> Any:
        """Compute the output array, or a tuple for several outputs. Must not modify the inputs.

        A list value is a Python list, and an optional is a list of at most one item.
        """
        raise Unsupported(f"{self.kind} cannot be evaluated")

    def decompresses(self, *inputs: Any, **_: Any) -> bool:
        """Whether constant-folding the op on inputs with these facts would decompress a weight."""
        return False

    def is_costly_for(self, *inputs: Fact | None) -> bool:
        """Whether evaluating the op may be slow, though these inputs and its outputs are small."""
        return self.costly

    def evaluate_if_cheap(self, *inputs: Fact | None) -> Any:
        """What `evaluate` gives for these concrete facts, or None if it is costly for them."""
        if self.is_costly_for(*inputs):
            return None
        return self.evaluate(*[None if fact is None else fact.array for fact in inputs])


Op.counts_as = frozenset({Op})


class Parameter(Op):
    """A graph input. `declared` is its public type and shape; inference may refine the tensor's."""

    name: str
    declared: Fact

    purity = Effect.STATEFUL

    def infer(self, ctx: Inference) -> Fact:
        return self.declared


class Result(Op):
    """A graph output."""

    name: str

    purity = Effect.STATEFUL

    def infer(self, ctx: Inference, value: Fact) -> Sequence[Fact]:
        return ()

    def evaluate(self, value: Any) -> tuple[()]:
        return ()


class Constant(Op):
    weight: Weight

    def infer(self, ctx: Inference) -> Fact:
        return self._fact

    @cached_property
    def _fact(self) -> Fact:
        weight = self.weight
        if weight.size <= VALUE_LIMIT:
            return Fact.of(weight.array())
        return Fact(weight.dtype, weight.shape)

    def __hash__(self) -> int:
        return hash(self.weight)

    def evaluate(self) -> Array:
        return self.weight.array()
