"""The ports of a language model's decoder, by their roles."""

from __future__ import annotations

from graphwright.graph import Node, Parameter, Tensor
from graphwright.graph.search import reachable
from graphwright.ops.elementwise import Convert
from graphwright.ops.shape import ShapeOf
from graphwright.record import Record

# The names that OpenVINO GenAI feeds and reads.
TOKENS, EMBEDDINGS = "input_ids", "inputs_embeds"
MASK, POSITIONS, BEAMS, LOGITS = "attention_mask", "position_ids", "beam_idx", "logits"


class Cache(Record):
    """An input of past keys or values, and the output that extends it along `axis`."""

    past: Tensor
    result: Node
    axis: int

    @property
    def name(self) -> str:
        return input_name(self.past)

    @property
    def present(self) -> Tensor:
        """The extended cache, in the type that the model computes in."""
        return uncast(self.result.inputs[0])


class Decoder(Record):
    """One step of generation. It has `caches` or, if those are state, `beams`."""

    tokens: Tensor  # ids [batch, tokens], or embeddings [batch, tokens, width]
    mask: Tensor | None  # [batch, past + tokens]; 0 marks padding
    positions: Tensor | None  # [batch, tokens]
    logits: Node
    caches: tuple[Cache, ...] = ()
    beams: Tensor | None = None  # for each sequence, the row of the state that it continues

    @property
    def tokens_name(self) -> str:
        return TOKENS if self.tokens.rank == 2 else EMBEDDINGS


def input_name(x: Tensor) -> str:
    assert isinstance(x.op, Parameter)
    return x.op.name


def uncast(x: Tensor) -> Tensor:
    """The floats that `x` is a cast of, or else `x`."""
    is_cast = isinstance(x.op, Convert) and x.dtype.is_float and x.operands[0].dtype.is_float
    return x.operands[0] if is_cast else x


def computed_from(*sources: Tensor) -> set[Tensor]:
    """The sources, and the tensors that depend on their values, and not only on their shapes."""
    return set(reachable(sources, next_values))


def next_values(x: Tensor) -> list[Tensor]:
    """The outputs of the nodes that read its values."""
    return [y for user in x.consumers if not isinstance(user.op, ShapeOf) for y in user.outputs]
