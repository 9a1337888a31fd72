"""The mutations. Each takes a graph and a random generator, and returns a new graph.

One that does not apply raises Inapplicable, or whatever error inference finds in its result.
"""

from inspect import signature
from math import inf

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph import ABSENT, Constant, DType, Fact, Graph, Parameter, Result
from graphwright.ops import elementwise as ew
from graphwright.ops import math, sampling
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceSum

_NUMBERS = (0, 1, -1, 3, 7, 41, 0.1, 1e-8, 1e-12, 1e5, -3e4, 1e20, -inf)


class Inapplicable(Exception):
    pass


def rebuilt(graph, *, fact=None, node=None, tensor=None, outputs=None):
    """A copy of the graph, inferred anew, with these changes.

    `fact(input)` gives an input's fact. `node(b, node, inputs)` gives a node's outputs, or None to
    keep it. `tensor(b, old, new)` gives what the consumers of a tensor read. `outputs(b, tensors)`
    gives the graph's outputs. The middle two apply in bodies too.
    """
    b, copies = Builder(Graph(graph.symbols)), {ABSENT: None}
    for old in graph.inputs:
        copies[old] = b.input(old.op.name, fact(old) if fact else old.fact)
    for old in graph.ordered():
        if isinstance(old.op, Result):
            continue
        if not isinstance(old.op, Parameter):
            inputs = [copies[x] for x in old.inputs]
            results = node and node(b, old, inputs)
            if not results:
                bodies = [rebuilt(x, fact=fact, node=node, tensor=tensor) for x in old.op.bodies]
                results = b.node(old.op.with_bodies(bodies), *inputs).outputs
            if len(results) != len(old.outputs):
                raise Inapplicable
            copies.update(zip(old.outputs, results, strict=True))
        for x in old.outputs if tensor else ():
            copies[x] = tensor(b, x, copies[x])
    results = [copies[x] for x in graph.outputs]
    for index, result in enumerate(outputs(b, results) if outputs else results):
        b.output(f"y{index}", result)
    b.graph.prune()
    return b.graph


def _pick(random, options):
    if not (options := list(options)):
        raise Inapplicable
    return options[random.integers(len(options))]


def _computing(graph):
    return [node for node in graph.walk() if node.inputs and node.outputs]


def _at_node(graph, chosen, build):
    return rebuilt(graph, node=lambda b, n, inputs: build(b, *inputs) if n is chosen else None)


def _at_tensor(graph, chosen, build):
    return rebuilt(graph, tensor=lambda b, old, new: build(b, new) if old is chosen else new)


def _with_shapes(graph, change):
    def fact(x):
        return Fact(x.dtype, change(x.shape)) if x in graph.inputs and x.shape else x.fact

    return rebuilt(graph, fact=fact)


def in_f64(graph, random):
    return _retyped(graph, DType.f64)


def other_type(graph, random):
    nodes = _computing(graph)
    kinds = [type(n.op) for n in nodes if any(x.dtype.is_float for x in (*n.inputs, *n.outputs))]
    if any("Quantize" in kind.__name__ for kind in kinds):  # ONNX quantises few types
        raise Inapplicable
    integers = [DType.i32, DType.i64] * all(map(_takes_integers, kinds))
    return _retyped(graph, _pick(random, [DType.f16, *integers]))


def _retyped(graph, dtype):
    def node(b, old, inputs):
        if isinstance(old.op, Constant) and old.output.dtype is DType.f32:
            decimal = old.op.weight.array().astype(str).astype(np.float64)  # as 0.1 was written
            if dtype.is_integer:
                decimal = np.nan_to_num(decimal).clip(-1000, 1000)
            return [b.constant(decimal, dtype)]
        if getattr(old.op, "to", None) is DType.f32:
            return [b(old.op.replace(to=dtype), *inputs)]
        return None

    return rebuilt(
        graph,
        fact=lambda x: x.fact.with_dtype(dtype) if x.dtype is DType.f32 else x.fact,
        node=node,
    )


def _takes_integers(kind):
    family = kind.__module__.rpartition(".")[2]
    is_real_only = kind in (ew.Sqrt, ew.Exp, ew.Log, ew.Floor, ew.Ceiling)
    return family in ("elementwise", "shape", "slicing") and not is_real_only


def other_rank(graph, random):
    changes = [
        lambda s: (2, *s),
        lambda s: (1, *s),
        lambda s: s[1:],
        lambda s: s[-1:],
        lambda s: (),
    ]
    return _with_shapes(graph, _pick(random, [*changes, lambda s: None]))


def other_size(graph, random):
    dim = _pick(random, (dim for x in graph.inputs for dim in x.shape or ()))
    size = _pick(random, [0, 1, 1, graph.symbols.unnamed("free")])
    return _with_shapes(graph, lambda shape: [size if d == dim else d for d in shape])


def static_sizes(graph, random):
    sizes = {}

    def fixed(dim):
        return dim if isinstance(dim, int) else sizes.setdefault(dim, int(random.integers(1, 5)))

    return _with_shapes(graph, lambda shape: map(fixed, shape))


def _with_constants(graph, chosen, change):
    def node(b, old, inputs):
        if old not in chosen:
            return None
        return [b.constant(change(old.op.weight.array()), old.output.dtype)]

    return rebuilt(graph, node=node)


def _constants(graph, kinds):
    nodes = (node for node in graph.walk() if isinstance(node.op, Constant))
    return [node for node in nodes if node.output.dtype.numpy.kind in kinds]


def _other_values(values, random):
    if values.dtype.kind != "f":
        return np.where(random.random(values.shape) < 0.6, _pick(random, [0, 1, -1, 2]), values)
    if values.size > 1 and random.random() < 0.6:
        return _pick(random, [np.round(2 * values), np.sign(values), values * 1e-9, values * 1e9])
    return np.full_like(values, _pick(random, _NUMBERS))


def other_constant(graph, random):
    chosen = _pick(random, _constants(graph, "fi"))
    return _with_constants(graph, [chosen], lambda values: _other_values(values, random))


def other_constants(graph, random):
    return _with_constants(graph, _constants(graph, "f"), lambda x: _other_values(x, random))


def _scaled_constant(graph, random, factor):
    """Prefers terms to factors, since a sum is where magnitudes collide."""
    constants = _constants(graph, "f")
    users = {node: [user.op for user in node.output.consumers] for node in constants}
    terms = [n for n in constants if any(isinstance(op, ew.Add | ew.Subtract) for op in users[n])]
    chosen = _pick(random, terms if terms and random.random() < 0.8 else constants)
    return _with_constants(graph, [chosen], lambda values: values * factor)


def tiny_constant(graph, random):
    return _scaled_constant(graph, random, _pick(random, [1e-8, 1e-10]))


def large_constant(graph, random):
    return _scaled_constant(graph, random, _pick(random, [2e5, 3e6]))


def rounded_whole_numbers(graph, random):
    """With whole constants, the source has exact results, which a rounding must not miss."""

    def whole(values):
        if values.size > 1:
            return np.round(values)
        return np.full_like(values, _pick(random, range(3, 128, 2)))

    graph = _with_constants(graph, _constants(graph, "f"), whole)
    return _with_consumer(graph, random, _ROUNDINGS)


def nearby_constant(graph, random):
    factor = _pick(random, [-1, 1.001, 0.9999])
    return _with_constants(graph, [_pick(random, _constants(graph, "f"))], lambda x: x * factor)


def broadcast_constant(graph, random):
    def grown(values):
        shape = _pick(random, [(1,), (1,) * 5, (2, 1, 1, 1, 1), (2, 1), (4,)])
        return values + np.zeros(shape) if values.size == 1 or len(shape) == 5 else values[None]

    return _with_constants(graph, [_pick(random, _constants(graph, "f"))], grown)


def broadcast_operand(graph, random):
    chosen = _pick(random, (x for n in _computing(graph) for x in n.inputs if x.dtype.is_float))
    stretched = [3 if dim == 1 else 1 for dim in chosen.shape or ()]
    shape = _pick(random, [stretched, [2, *[1] * len(stretched)]])
    return _at_tensor(graph, chosen, lambda b, x: b.expand(x, shape))


def swapped_operands(graph, random):
    nodes = (node for node in _computing(graph) if len(node.inputs) in (2, 3))
    chosen = _pick(random, (n for n in nodes if n.inputs[-1].dtype is n.inputs[-2].dtype))
    return _at_node(graph, chosen, lambda b, *x: b.node(chosen.op, *x[:-2], x[-1], x[-2]).outputs)


def other_attribute(graph, random):
    def others(value):
        match value:
            case bool():
                return [not value]
            case int():
                return [value + 1, value - 1]
            case float():
                return [0.0, -value, 3 * value]
            case tuple() if value[::-1] != value:
                return [value[::-1]]
        return []

    options = [
        (node, node.op.replace(**{name: other}))
        for node in _computing(graph)
        for name in node.op.fields
        for other in others(getattr(node.op, name))
        if not node.op.bodies and name not in ("axes", "steps", "epsilon")  # these have invariants
    ]
    chosen, op = _pick(random, options)
    return _at_node(graph, chosen, lambda b, *inputs: b.node(op, *inputs).outputs)


def sibling_op(graph, random):
    """Another subclass of the op's base class, which a rule may mistake for it."""
    return _with_sibling(graph, random, lambda kind: True)


def unusual_sibling(graph, random):
    """A sibling from another family's module, which shares code but maybe not meaning."""

    def is_stranger(kind):
        return kind.__module__ != kind.__bases__[0].__module__

    return _with_sibling(static_sizes(graph, random), random, is_stranger)


def _with_sibling(graph, random, suits):
    nodes = [node for node in _computing(graph) if node.output.dtype.is_float]
    chosen, kind = _pick(random, ((n, kind) for n in nodes for kind in _siblings(n) if suits(kind)))
    op = kind(
        **{name: getattr(chosen.op, name) for name in kind.fields if name in chosen.op.fields}
    )
    arguments = signature(op.infer)

    def fitted(b, inputs):
        try:
            arguments.bind("context", *inputs)
            return b.node(op, *inputs).outputs
        except (TypeError, InvalidModel):
            return None

    def build(b, *inputs):
        if outputs := fitted(b, inputs):
            return outputs
        # It may have one more operand before a bias, with some values for each position.
        shape = chosen.output.fact.static_shape or ()
        for channels in range(1, 40) if len(shape) > 2 and len(inputs) > 1 else ():
            values = random.normal(size=(shape[0], channels, *shape[2:]))
            extra = b.constant(values, chosen.output.dtype)
            if outputs := fitted(b, [*inputs[:2], extra, *inputs[2:]]):
                return outputs
        raise Inapplicable

    return _at_node(graph, chosen, build)


def _siblings(node):
    op, base = node.op, type(node.op).__bases__[0]
    if base.__name__ in ("Op", "Composite", "Rearrangement", "Reshaping") or op.bodies:
        return []
    if base is ew.Elementwise:
        names = (
            "Add Subtract Multiply Divide Maximum Minimum PRelu" if len(node.inputs) == 2 else ""
        )
        return [kind for kind in _subclasses(base) if kind.__name__ in names.split()]
    if base is ew.Unary:
        return [ew.Abs, ew.Negative, ew.Exp, ew.Floor, math.Sign]
    return [
        kind
        for kind in _subclasses(base)
        if kind is not type(op)
        and not _subclasses(kind)
        and all(name in op.fields or hasattr(kind, name) for name in kind.fields)
    ]


def _subclasses(base):
    """Only those from the base's own module and from `sampling`, whatever else was imported."""
    modules = base.__module__, sampling.__name__, Relu.__module__
    kinds = (kind for kind in base.__subclasses__() if kind.__module__ in modules)
    return sorted(kinds, key=lambda kind: kind.__name__)


def second_consumer(graph, random):
    inner = (x for node in graph.nodes if node.inputs for x in node.outputs if not x.fact.items)
    chosen, kept = _pick(random, (x for x in inner if x not in graph.outputs)), []
    return rebuilt(
        graph,
        tensor=lambda b, old, new: (old is chosen and kept.append(new)) or new,
        outputs=lambda b, tensors: [*tensors, *kept],
    )


_FINITE = (
    lambda b, x: b(Tanh(), x),
    lambda b, x: b(Relu(), x),
    lambda b, x: b.full(b.shape_of(x), 1, x.dtype),
)
_NOT_FINITE_AT_ZERO = (
    lambda b, x: b(ew.Log(), b(ew.Abs(), x)),
    lambda b, x: b.div(1, x),
    lambda b, x: b.div(x, b.reduce(ReduceSum, x, [-1], keep_dims=True)),
)


def _with_producer(graph, random, producers):
    chosen = _pick(random, (x for x in graph.inputs if x.dtype.is_float))
    return _at_tensor(graph, chosen, _pick(random, producers))


def other_producer(graph, random):
    return _with_producer(graph, random, _FINITE)


def own_infinities(graph, random):
    return _with_producer(graph, random, _NOT_FINITE_AT_ZERO)


_ROUNDINGS = (  # each is some way off, where a rule is more likely to overlook it
    lambda b, x: b(ew.Floor(), b(ew.Negative(), b.unsqueeze(x, 0))),
    lambda b, x: b(ew.Ceiling(), b.concat([x, x], 0)),
    lambda b, x: b.cast(b.reshape(b.minimum(b.maximum(x, -1e4), 1e4), [-1]), DType.i32),
)


def sensitive_consumer(graph, random):
    others = lambda b, x: b(ew.Floor(), x), lambda b, x: b.less(x, 1), lambda b, x: b(ew.Log(), x)
    return _with_consumer(graph, random, [*_ROUNDINGS, *others])


def _with_consumer(graph, random, consumers):
    consumer = _pick(random, consumers)
    _pick(random, (x for x in graph.outputs if x.dtype.is_float))
    return rebuilt(
        graph, outputs=lambda b, ys: [consumer(b, y) if y.dtype.is_float else y for y in ys]
    )


def inside_a_body(graph, random):
    b = Builder(Graph(graph.symbols))
    inputs = [b.input(x.op.name, x.fact) for x in graph.inputs]

    def inlined(body):
        return body.inline(graph, [body.local(x) for x in inputs])

    if random.random() < 0.5 or any(x.fact.static_shape is None for x in graph.outputs):
        flag = b.input(f"flag{len(inputs)}", Fact(DType.boolean, ()))
        results = b.branch(flag, inlined, inlined)
    else:
        results = b.loop(2, None, [], lambda body, index: (None, [], inlined(body)))
    for index, result in enumerate(results):
        b.output(f"y{index}", result)
    return b.graph


MUTATIONS = (
    in_f64,
    other_type,
    other_rank,
    other_size,
    static_sizes,
    other_constant,
    other_constants,
    tiny_constant,
    large_constant,
    rounded_whole_numbers,
    nearby_constant,
    broadcast_constant,
    broadcast_operand,
    swapped_operands,
    other_attribute,
    sibling_op,
    unusual_sibling,
    second_consumer,
    other_producer,
    own_infinities,
    sensitive_consumer,
    inside_a_body,
)
