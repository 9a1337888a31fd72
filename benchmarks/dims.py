"""Compare each dim that `inspect` gives for an ONNX model with the real one in onnxruntime.

A dim is exact if it is a number, or a formula of the inputs' dims, that holds in every run.
It is wrong if any run contradicts it. Otherwise it is open.
"""

import ast
import operator
from collections import Counter
from statistics import mean

import onnx

from benchmarks.model_files import computed_names, exposing, with_input_shapes_only
from benchmarks.per_model import each_model, parser_of, report_of, samples
from benchmarks.runtimes import in_onnxruntime

VERDICTS = "exact", "open", "wrong"  # from best to worst
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def size_of(dim, symbols):
    """None where the dim has a symbol whose size is not given."""

    def value(node):
        match node:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return symbols[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, op, right):
                return OPERATORS[type(op)](value(left), value(right))
            case ast.Call(ast.Name("min" | "max" as name), arguments):
                return (min if name == "min" else max)(map(value, arguments))
        raise ValueError(f"cannot read the dim {dim!r}")

    try:
        return value(ast.parse(str(dim), mode="eval").body)
    except KeyError:
        return None


def verdicts(shapes, inputs, tensors):
    """For each axis of each tensor, in one run."""
    given = {
        dim: size
        for name, value in inputs.items()
        for dim, size in zip(shapes.get(name) or (), value.shape, strict=False)
    }
    seen = dict(given)  # any other symbol is held to the size that it had first
    for name, tensor in tensors.items():
        real, dims = getattr(tensor, "shape", None), shapes.get(name)
        if real is None:  # a list
            continue
        if dims is None or len(dims) != len(real):
            verdict, rank = ("open", len(real)) if dims is None else ("wrong", len(real) or 1)
            yield from (((name, axis), verdict) for axis in range(rank))
            continue
        for axis, (dim, size) in enumerate(zip(dims, real, strict=True)):
            claim = size_of(dim, seen)
            if (seen.setdefault(dim, size) if claim is None else claim) != size:
                yield (name, axis), "wrong"
            else:
                yield (name, axis), "open" if size_of(dim, given) is None else "exact"


def score(path, folder):
    model, bare = with_input_shapes_only(path), folder / "bare.onnx"
    onnx.save(model, bare)
    listed = report_of("inspect", bare)["tensors"]
    shapes = {name: tensor["shape"] for tensor in listed for name in tensor["names"]}
    names, worst = computed_names(model), {}
    run = in_onnxruntime(exposing(bare, names))
    for inputs, _ in samples(path):
        results = run(inputs)
        for axis, verdict in verdicts(shapes, inputs, {name: results[name] for name in names}):
            worst[axis] = max(verdict, worst.get(axis, verdict), key=VERDICTS.index)
    return Counter(worst.values())


def main():
    models, shares, wrong = parser_of(__doc__).parse_args().models, [], 0
    for model, counts in each_model(models, score):
        shares.append(counts["exact"] / max(counts.total(), 1))
        wrong += counts["wrong"]
        print(f"{model}:", ", ".join(f"{counts[word]} {word}" for word in VERDICTS), flush=True)
    print(f"{mean(shares or [0]):.1%} exact and {wrong} wrong, in {len(shares)} of {len(models)}")


if __name__ == "__main__":
    main()
