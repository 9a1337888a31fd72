"""A case is a random model, the options that it is converted with, and the calls that it gets."""

from dataclasses import dataclass, field, replace
from random import Random

import numpy as np

from graphwright.errors import GraphwrightError
from graphwright.graph import DType, Fact, Model
from graphwright.ops import reductions as red
from graphwright.ops.builder import Builder
from tests.differential.graphs import Grower
from tests.differential.limits import Undefined, evaluate_defined
from tests.differential.values import random_values

SYMBOLS = "nmk"
IMAGE, STATE, NEXT_STATE = "x0", "state", "next_state"
ROWS = 3  # with --batch

_TYPES = [DType.f32] * 10 + [DType.f16, DType.f64, DType.i32, DType.i64] * 2 + [DType.u8, DType.i8]
_CHANCES = {"fp16": 0.15, "batch": 0.15, "reshapeable": 0.15, "state": 0.12, "image": 0.15}


@dataclass(frozen=True)
class Case:
    """A call has the feeds of each row, and only `batch` makes more rows than one.

    With `static`, the source file declares the shapes of the first call.
    """

    model: Model
    calls: list
    options: dict = field(default_factory=dict)
    static: bool = False

    def without(self, option):
        options = {key: value for key, value in self.options.items() if key != option}
        calls = [rows[:1] for rows in self.calls] if option == "batch" else self.calls
        if option == "reshapeable":
            calls = [rows for rows in calls if _shapes(rows) == _shapes(calls[0])]
        return replace(self, options=options, calls=calls)

    @property
    def keywords(self):
        """The options, as `convert` takes them."""
        keywords = dict(self.options)
        for name in {"mean", "scale"} & keywords.keys():
            keywords[name] = {IMAGE: keywords[name]}
        return keywords

    def feeds(self):
        """What the converted model is fed in each call."""
        calls = []
        for rows in self.calls:
            feeds = {name: _joined([row[name] for row in rows], 0) for name in rows[0]}
            if "state" in self.options:
                del feeds[STATE]
            if "reverse_channels" in self.options:
                feeds[IMAGE] = feeds[IMAGE][:, ::-1]
            if "->" in self.options.get("layout", ""):
                feeds[IMAGE] = feeds[IMAGE].transpose(0, 2, 3, 1)
            if "inputs" in self.options:
                feeds[IMAGE] = feeds[IMAGE].astype(np.uint8)
            calls.append({name: value.copy() for name, value in feeds.items()})
        return calls

    def reference(self):
        """The model with the mean and the scale before it."""
        model = self.model.copy()
        if self.options.keys() & {"mean", "scale"}:
            b, x = Builder(model.graph), model.graph.inputs[0]
            readers, y = list(x.consumers), x
            for name, apply in ("mean", b.sub), ("scale", b.div):
                if name in self.options:
                    y = apply(y, b.constant(np.reshape(self.options[name], (-1, 1, 1)), x.dtype))
            for node in readers:
                node.rewire(y if tensor is x else tensor for tensor in node.inputs)
        return model

    def results(self, evaluate):
        """The outputs of each row of each call. `evaluate` maps one row's feeds to its outputs."""
        calls, states = [], {}
        for rows in self.calls:
            calls.append([evaluate(row | states.get(index, {})) for index, row in enumerate(rows)])
            if "state" in self.options:
                states = {i: {STATE: row.pop(NEXT_STATE)} for i, row in enumerate(calls[-1])}
        return calls

    def __str__(self):
        shapes = [list(_shapes(rows).values()) for rows in self.calls]
        return f"options {self.keywords}, static {self.static}, shapes {shapes}\n{self.model}"


def joined_rows(rows, shape):
    """One output of all rows, along the axis that has grown in `shape`, or else stacked."""
    grown = [axis for axis, size in enumerate(rows[0].shape[: len(shape)]) if size != shape[axis]]
    if len(rows) == 1 or (grown and len({row.shape for row in rows}) == 1):
        return _joined(rows, grown[0] if grown else 0)
    return np.stack(rows) if len({row.shape for row in rows}) == 1 else rows[0]


def random_case(seed):
    """Returns None if the model accepts none of the inputs that were tried."""
    random = Random(seed)
    # Options come in clusters, so that combinations are common.
    boost = random.choice([0, 1, 1, 3])
    wanted = {name for name, chance in _CHANCES.items() if random.random() < boost * chance}
    model, options = _random_model(random, wanted), _random_options(random, wanted)
    static = "reshapeable" in wanted or random.random() < 0.3
    case, sizes = Case(model, [], options, static), None
    reference = case.reference()
    for _ in range(8):
        if not case.calls or not ("state" in wanted or (static and "reshapeable" not in wanted)):
            choices = (1, 2, 3, 4, 5, 6) if static or wanted else (0, 1, 1, 2, 3, 4, 5, 6, 17)
            choices = [size for size in choices if size != 3 or "image" not in wanted]
            sizes = {name: random.choice(choices) for name in SYMBOLS}
        count = ROWS if "batch" in wanted else 1
        rows = [_random_feeds(random, case, sizes) for _ in range(count)]
        longer = replace(case, calls=[*case.calls, rows])
        try:
            tried = longer if "state" in wanted else replace(case, calls=[rows])
            tried.results(lambda feeds: evaluate_defined(reference, feeds))
        except (GraphwrightError, Undefined):
            continue
        if len((case := longer).calls) == 3:
            break
    return case if case.calls else None


def _random_model(random, wanted):
    b, is_batched = Builder(), "batch" in wanted
    symbols = [] if is_batched else list(map(b.graph.symbols.named, SYMBOLS))
    # Only the image has three channels.
    fixed = [1, 2, 4, 6, 8] if "image" in wanted else [1, 2, 3, 4, 6]
    dtype = DType.f32 if wanted & {"fp16", "image"} else random.choice(_TYPES)

    def new_input(name, sizes):
        shape = random.choices(sizes, k=random.randint(1, 4))
        if name == IMAGE and "image" in wanted:
            shape = [random.choice(sizes), 3, *random.choices(sizes, k=2)]
        own = dtype if name == IMAGE or random.random() < 0.7 else random.choice(_TYPES)
        return b.input(name, Fact(own, [1, *shape[1:]] if is_batched else shape))

    pool = [new_input(f"x{index}", symbols + fixed) for index in range(random.randint(1, 3))]
    if "state" in wanted:
        pool.append(state := new_input(STATE, fixed))
    if "image" in wanted:
        pool.reverse()
    last = Grower(random, b, pool, first_axis=int(is_batched)).grow(random.randint(2, 10))
    outputs = [last, *random.sample(pool, random.randint(0, min(2, len(pool))))]
    for index, tensor in enumerate(outputs):
        b.output(f"y{index}", tensor)
    if "state" in wanted:
        b.output("old_state", b.add(state, state))
        b.output(NEXT_STATE, _next_state(random, b, pool, state, is_batched))
    if not is_batched:
        b.output("shape", b.shape_of(random.choice(pool)))
    b.graph.prune()
    return Model(b.graph)


def _next_state(random, b, pool, state, is_batched):
    alike = [x for x in pool if x.shape == state.shape and x is not state]
    if alike and random.random() < 0.7:
        return b.cast(random.choice(alike), state.dtype)
    x = b.cast(pool[0], DType.f32)
    total = b.reduce(red.ReduceSum, x, range(is_batched, x.rank))
    total = b.reshape(total, [-1, *[1] * (state.rank - 1)])
    return b.add(state, b.cast(b.minimum(b.maximum(total, 1), 9), state.dtype))


def _random_options(random, wanted):
    options = dict.fromkeys(sorted(wanted & {"fp16", "reshapeable"}), True)
    if "batch" in wanted:
        options["batch"] = random.choice([ROWS, "rows"])
    if "state" in wanted:
        options["state"] = f"{STATE}->{NEXT_STATE}"
    if "image" in wanted:
        choices = {
            "mean": random.choice([[123.7, 116.3, 103.5], [0.5], [128.0], [101325.0, 0.0, -1.0]]),
            "scale": random.choice([[58.4, 57.1, 57.4], [255.0], [0.5], [1e-3, 1.0, 1e5]]),
            "reverse_channels": True,
            "inputs": f"{IMAGE}{{u8}}",
        }
        options |= {name: value for name, value in choices.items() if random.random() < 0.6}
        options["layout"] = IMAGE + random.choice(["(nchw)", "(nchw->nhwc)"])
    return options


def _random_feeds(random, case, sizes):
    feeds = {}
    for parameter in case.model.graph.parameters:
        name, dtype = parameter.name, parameter.declared.dtype
        shape = [sizes.get(str(dim), dim) for dim in parameter.declared.shape]
        if name == STATE:
            feeds[name] = np.zeros(shape, dtype.numpy)
        elif name == IMAGE and "inputs" in case.options:
            feeds[name] = random_values(random, shape, DType.u8).astype(dtype.numpy)
        else:
            feeds[name] = random_values(random, shape, dtype)
    return feeds


def _shapes(rows):
    return {name: value.shape for name, value in rows[0].items()}


def _joined(rows, axis):
    return rows[0] if len(rows) == 1 else np.concatenate(rows, axis)
