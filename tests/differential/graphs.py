"""Random graphs with symbolic shapes, rich in what rules look for and in near misses."""

from math import inf, sqrt
from random import Random

import numpy as np

from graphwright import dims
from graphwright.errors import GraphwrightError
from graphwright.graph import DType, Fact, Model
from graphwright.ops import activations as act
from graphwright.ops import elementwise as ew
from graphwright.ops import reductions as red
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv
from graphwright.ops.math import IsNaN
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.normalization import BatchNorm, LayerNorm
from graphwright.ops.pooling import AveragePool, MaxPool
from graphwright.ops.shape import Tile
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.windows import Window

SYMBOLS = "nmk"
STEPS = []


def random_model(seed):
    random, b = Random(seed), Builder()
    sizes = [*map(b.graph.symbols.named, SYMBOLS), 1, 2, 3, 4, 6]
    pool = [
        b.input(f"x{index}", Fact(DType.f32, random.choices(sizes, k=random.randint(1, 4))))
        for index in range(random.randint(1, 3))
    ]
    grower = Grower(random, b, pool)
    grower.grow(random.randint(2, 10))
    outputs = [pool[-1], *random.sample(pool, random.randint(0, min(2, len(pool))))]
    for index, tensor in enumerate(outputs):
        b.output(f"y{index}", tensor)
    b.output("shape", b.shape_of(random.choice(pool)))
    b.graph.prune()
    return Model(b.graph)


def random_inputs(model, seed, sizes=(0, 1, 1, 2, 3, 4, 5, 6)):
    random = np.random.default_rng(seed)
    chosen = {name: int(random.choice(sizes)) for name in SYMBOLS}
    return {
        p.name: random.normal(size=[chosen.get(str(d), d) for d in p.declared.shape]).astype("f")
        for p in model.graph.parameters
    }


def step(function):
    STEPS.append(function)
    return function


class Grower:
    def __init__(self, random, b, pool, depth=0):
        self.random, self.b, self.pool, self.depth = random, b, pool, depth
        self.pick = lambda *options: random.choice(options)

    def grow(self, count):
        for _ in range(count):
            x = self.pool[-1] if self.chance(0.75) else self.random.choice(self.pool)
            try:
                y = self.random.choice(STEPS)(self, self.b, x)
            except (GraphwrightError, IndexError):
                continue  # the step does not suit this tensor
            if y is not None and y.shape is not None and y.rank <= 5:
                self.pool.append(y)
        return self.pool[-1]

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, x):
        return self.random.choice(range(x.rank))

    def near(self, ideal):
        return ideal * self.pick(1, 1, 1, 1, 1, 1.1)

    def leaked(self, tensor):
        """Sometimes an inner tensor of a pattern gets another consumer."""
        if self.chance(0.1):
            self.pool.append(tensor)
        return tensor

    def weights(self, *shape):
        values = np.random.default_rng(self.random.getrandbits(32)).normal(size=shape)
        return self.b.constant(values, DType.f32)

    def operand(self, x):
        """Something that broadcasts with `x`."""
        shape = [d if isinstance(d, int) and self.chance(0.5) else 1 for d in x.dims]
        return self.pick(
            lambda: self.b.constant(self.pick(0, 1, -1, 0.5, 2), DType.f32),
            lambda: self.weights(*shape[self.random.randint(0, x.rank) :]),
            lambda: self.b.full(self.b.shape_of(x), self.pick(0, 1, 3), DType.f32),
            lambda: self.random.choice(self.pool),
        )()

    def size(self):
        """A computed size."""
        b, x = self.b, self.random.choice(self.pool)
        size = b.size(x, self.axis(x))
        if self.chance(0.5):
            op = self.pick(ew.Add, ew.Subtract, ew.Multiply, ew.Minimum, ew.Maximum)
            return b.apply(op(), size, self.pick(1, 2, -1, b.size(x, self.axis(x))))
        if self.chance(0.3):
            op = self.pick(ew.Divide, ew.FloorDivide, ew.Mod, ew.FloorMod)
            return b.apply(op(), b.sub(size, self.pick(0, 3)), self.pick(2, 3, -2))
        return size


@step
def arithmetic(g, b, x):
    for _ in range(g.pick(1, 2)):
        operands = [x, g.operand(x)]
        g.random.shuffle(operands)
        x = b(g.pick(ew.Add, ew.Subtract, ew.Multiply, ew.Maximum, ew.Minimum)(), *operands)
    return b.div(x, 2) if g.chance(0.3) else x


@step
def unary(g, b, x):
    ops = act.Relu(), act.Tanh(), act.Sigmoid(), ew.Negative(), ew.Abs(), act.Clamp(-1.0, 0.5)
    return b.cast(b.cast(b(g.pick(*ops), x), g.pick(DType.f32, DType.f64)), DType.f32)


@step
def transpose(g, b, x):
    return b.transpose(x, g.random.sample(range(x.rank), x.rank))


@step
def merge_axes(g, b, x):
    axis = g.axis(x)
    merged = g.pick(-1, b.mul(b.size(x, axis), b.size(x, axis + 1)))
    target = [b.sizes(x, 0, axis), merged, b.sizes(x, axis + 2)]
    return b.reshape(x, target, special_zero=merged == -1 or g.chance(0.5))


@step
def reshape_like(g, b, x):
    like = g.random.choice([y for y in g.pool if y.fact.size == x.fact.size])
    sizes = [b.size(like, axis) for axis in range(like.rank)]
    return b.reshape(x, g.random.sample(sizes, len(sizes)) if g.chance(0.3) else sizes)


@step
def unit_axes(g, b, x):
    ones = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    if ones and g.chance(0.6):
        return b.squeeze(x, g.random.choice(ones))
    return b.unsqueeze(x, g.random.randint(0, x.rank))


@step
def expand(g, b, x):
    if g.chance(0.3):
        return b(Tile(), x, b.vector([g.pick(1, 1, 2) for _ in x.dims]))
    return b.expand(x, b.shape_of(g.random.choice(g.pool)))


@step
def slices(g, b, x):
    def bound():
        return g.pick(None, None, 0, 1, 2, -1, -2, 4, g.size())

    return b.slice(x, g.axis(x), bound(), bound(), g.pick(1, 1, 1, 2, -1, -2))


@step
def halves(g, b, x):
    axis, middle = g.axis(x), g.pick(1, 2)
    parts = [b.slice(x, axis, 0, middle), b.slice(x, axis, middle, None)]
    if g.chance(0.3):
        parts = b.split(x, axis, [middle, -1])
    g.leaked(parts[0])
    return b.concat(parts[:: g.pick(1, -1)], axis)


@step
def concat(g, b, x):
    return b.concat([x, g.pick(x, g.random.choice(g.pool), b(act.Tanh(), x))], g.axis(x))


@step
def gather(g, b, x):
    axis = g.axis(x)
    counted = b.range(g.pick(0, 0, 1), b.size(x, axis))
    return b.gather(x, g.pick(0, -1, [0], [0, 0], counted, b.unsqueeze(counted, 0)), axis)


@step
def pad(g, b, x):
    before, after = ([g.pick(0, 0, 1) for _ in x.dims] for _ in "ab")
    return b.pad(x, before, after, g.pick(0, 1.5))


@step
def reduction(g, b, x):
    axes = g.random.sample(range(x.rank), g.random.randint(0, x.rank))
    kind = g.pick(red.ReduceSum, red.ReduceSum, red.ReduceMean, red.ReduceMax)
    return b.reduce(kind, x, axes, keep_dims=g.chance(0.5))


@step
def select(g, b, x):
    test = g.pick(ew.Less, ew.GreaterEqual, ew.Equal, ew.Greater)
    places = g.pick(b.range(0, b.size(x, -1)), g.size())
    condition = b.apply(test(), places, g.pick(0, 1, -1, g.size()))
    condition = b(ew.Not(), condition) if g.chance(0.3) else condition
    return b.select(condition, x, g.operand(x))


@step
def size_as_data(g, b, x):
    size = b.div(b.cast(g.size(), DType.f32), g.pick(1, 2, 3))
    return b.add(x, b(g.pick(ew.Floor, ew.Ceiling)(), size))


@step
def gated_activation(g, b, x):
    gate = g.pick(
        lambda: b.mul(b.add(b(act.Erf(), b.div(x, g.near(sqrt(2)))), 1), g.near(0.5)),
        lambda: b(act.Sigmoid(), b.mul(x, g.pick(1, 1.702))),
        lambda: b.div(b(act.Clamp(0.0, g.near(6.0)), b.add(x, g.near(3))), 6),
        lambda: b(act.Tanh(), b(act.Softplus(), x)),
    )()
    return b.mul(g.pick(x, x, x, g.operand(x)), g.leaked(gate))


@step
def leaky(g, b, x):
    scaled = b.mul(x, g.pick(0.1, -0.5, 2))
    return g.pick(b.maximum(x, scaled), b.select(b.less(x, 0), scaled, x))


@step
def norm(g, b, x):
    def mean(y):
        return b.reduce(red.ReduceMean, y, [axis if g.chance(0.9) else 0], keep_dims=True)

    axis = g.pick(-1, g.axis(x))
    if g.chance(0.2):
        return b(LayerNorm(axis, 0.01), x)
    centred = g.leaked(b.sub(x, mean(x))) if g.chance(0.7) else x
    spread = b(ew.Sqrt(), b.add(mean(b.mul(centred, centred)), 0.01))
    return g.pick(b.div(centred, spread), b.mul(b.mul(b.div(1, spread), g.operand(x)), centred))


@step
def dense(g, b, x):
    width = x.dims[-1]
    if not isinstance(width, int):
        return None
    if g.chance(0.5):
        return b.add(b.matmul(x, g.weights(width, 3)), g.weights(3))
    flat = b.reshape(x, [-1, width], special_zero=True)
    rows = b(Gemm(transpose_b=True, beta=g.pick(1.0, 0.5)), flat, g.weights(2, width), g.weights(2))
    return b.reshape(rows, [b.sizes(x, 0, -1), 2], special_zero=g.chance(0.5))


@step
def attention(g, b, x):
    scores = b.mul(b(MatMul(), b.mul(x, 0.5), b.move_axis(x, -1, -2)), g.pick(1, 0.3))
    places = b.range(0, b.size(x, -2))
    visible = b.less(places, b.unsqueeze(b.add(places, g.pick(0, 1)), 1))
    fill = b.constant(g.pick(-inf, -1e4, np.finfo("f").min), DType.f32)
    scores = g.pick(
        scores, b.select(visible, scores, fill), b.add(scores, b.select(visible, 0, fill))
    )
    weights = g.leaked(b(Softmax(g.pick(-1, -1, -2) % x.rank), scores))
    return b.matmul(b.select(b(IsNaN(), weights), 0, weights) if g.chance(0.7) else weights, x)


@step
def window(g, b, x):
    if x.rank not in (3, 4) or not isinstance(channels := x.dims[1], int) or not channels:
        return None
    rank, kernel = x.rank - 2, (g.pick(1, 2),) * (x.rank - 2)
    if g.chance(0.5):
        amounts = [0, 0, *(g.pick(0, 1) for _ in kernel)]
        x = b.pad(b(act.Relu(), x) if g.chance(0.5) else x, amounts, amounts, g.pick(0, 0, 1))
    pads = [g.pick(0, size - 1) for size in kernel]
    sliding = Window.of(rank, [g.pick(1, 2)] * rank, before=pads, after=pads)
    if not all(dims.lowest(size) > 0 for size in x.dims[2:]) and any(pads):
        return None  # no runtime defines a window of nothing but padding
    if g.chance(0.3):
        return b(g.pick(MaxPool, AveragePool)(kernel, sliding), x)
    groups = g.pick(1, channels)
    filters = g.weights(2 * groups, channels // groups, *kernel)
    y = b(Conv(sliding, groups), x, filters, g.pick(None, g.weights(2 * groups)))
    if g.chance(0.5):
        statistics = [g.weights(2 * groups) for _ in range(3)]
        return b(BatchNorm(0.01), y, *statistics, b.constant([0.7] * 2 * groups, DType.f32))
    return y


@step
def branch(g, b, x):
    def arm(body):
        return [Grower(g.random, body, list(g.pool), g.depth + 1).grow(g.pick(0, 1, 2))]

    return b.branch(b.less(g.size(), g.pick(0, 2, 3)), arm, arm)[0] if g.depth < 2 else None


@step
def loop(g, b, x):
    def iteration(body, index, state):
        inner = Grower(Random(seed), body, [*g.pool, state], g.depth + 1)
        return None, [body(act.Tanh(), inner.grow(2))], []

    seed = g.random.getrandbits(32)
    count = g.pick(0, 1, 2, b.minimum(b.maximum(g.size(), 0), 3))
    return b.loop(count, None, [x], iteration)[0] if not g.depth else None
