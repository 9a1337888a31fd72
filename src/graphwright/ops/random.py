"""Random number ops. A seed makes a run repeatable, but each runtime has its own generator."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cached_property
from math import tau
from typing import NamedTuple

import numpy as np

from graphwright.graph import Array, DType, Effect, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.cumulative import CumSum
from graphwright.ops.elementwise import Exp, LessEqual, Log, Sqrt
from graphwright.ops.math import Cos
from graphwright.ops.reductions import ReduceMax, ReduceSum


class Random(Op):
    dtype: DType
    seed: float | None = None

    purity = Effect.RANDOM

    @property
    def seed_bits(self) -> int | None:
        return None if self.seed is None else int.from_bytes(struct.pack(">f", self.seed))

    @cached_property
    def generator(self) -> np.random.Generator:
        """Cached between evaluations, so that each loop iteration draws new numbers."""
        return np.random.default_rng(self.seed_bits)

    def output_types(self, *inputs: Fact) -> Sequence[DType]:
        return [self.dtype]

    def uniform(self, b: Builder, sizes: Tensor | Sequence[Tensor | int]) -> Tensor:
        return b(RandomUniform(DType.f32, self.seed), b.vector(sizes))


class RandomFill(Random, conforms=True):
    """A random tensor whose shape is the op's input."""

    def infer(self, ctx: Inference, shape: Fact) -> Fact:
        return Fact(self.dtype, [ctx.size_from(size, "a size") for size in ctx.entries(shape)])


class Stream(NamedTuple):
    """OpenVINO's generator settings, kept so that converting IR to IR gives the same numbers."""

    global_seed: int
    op_seed: int
    alignment: str | None = None  # the framework whose generator it imitates


class RandomUniform(RandomFill, conforms=True):
    """Uniform in the half-open interval [low, high)."""

    low: float = 0.0
    high: float = 1.0
    stream: Stream | None = None

    def evaluate(self, shape: Array) -> Array:
        dtype, sizes = self.dtype.numpy, shape.tolist()
        if self.dtype.is_integer:
            return np.asarray(self.generator.integers(int(self.low), int(self.high), sizes), dtype)
        values = self.generator.uniform(self.low, self.high, sizes).astype(dtype)
        return np.where(
            values < self.high, values, np.array(self.low, dtype)
        )  # the cast may round up


class RandomNormal(RandomFill, Composite, conforms=True):
    mean: float = 0.0
    scale: float = 1.0

    def evaluate(self, shape: Array) -> Array:
        values = self.generator.normal(self.mean, self.scale, shape.tolist())
        return np.asarray(values, self.dtype.numpy)

    def decompose(self, b: Builder, shape: Tensor) -> Tensor:
        """The Box-Muller transform."""
        pair = self.uniform(b, [2, shape])
        radius = b(Sqrt(), b.mul(b(Log(), b.sub(1, b.gather(pair, 0))), -2))
        values = b.mul(radius, b(Cos(), b.mul(b.gather(pair, 1), tau)))
        return b.cast(b.add(b.mul(values, self.scale), self.mean), self.dtype)


class Bernoulli(Random, Composite, conforms=True):
    """1 with each of the given probabilities, and otherwise 0."""

    def evaluate(self, chances: Array) -> Array:
        return np.asarray(self.generator.random(chances.shape) < chances, self.dtype.numpy)

    def decompose(self, b: Builder, chances: Tensor) -> Tensor:
        draws = self.uniform(b, b.shape_of(chances))
        return b.cast(b.less(draws, b.cast(chances, DType.f32)), self.dtype)


class Multinomial(Random, Composite, conforms=True):
    """Draws `samples` classes, with replacement, for each row of logits."""

    samples: int = 1

    def infer(self, ctx: Inference, logits: Fact) -> Fact:
        return Fact(self.dtype, [ctx.ranked(logits, 2, "the logits")[0], self.samples])

    def evaluate(self, logits: Array) -> Array:
        weights = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
        limits = weights.cumsum(1)
        draws = self.generator.random((len(logits), self.samples)) * limits[:, -1:]
        return np.asarray((limits[:, None, :-1] <= draws[..., None]).sum(2), self.dtype.numpy)

    def decompose(self, b: Builder, logits: Tensor) -> Tensor:
        logits = b.cast(logits, DType.f32)
        peak = b.reduce(ReduceMax, logits, [1], keep_dims=True)
        limits = b(CumSum(1), b(Exp(), b.sub(logits, peak)))
        draws = self.uniform(b, [b.size(logits, 0), self.samples])
        draws = b.unsqueeze(b.mul(draws, b.slice(limits, 1, -1, None)), 2)
        passed = b(LessEqual(), b.unsqueeze(b.slice(limits, 1, 0, -1), 1), draws)
        return b.reduce(ReduceSum, b.cast(passed, self.dtype), [2])
