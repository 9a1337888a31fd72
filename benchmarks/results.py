"""Convert each model once, and compare its results with the source's at several input shapes."""

from statistics import geometric_mean

from benchmarks.model_files import op_counts
from benchmarks.per_model import converted, each_model, parser_of, samples, tolerance
from benchmarks.runtimes import expect, in_evaluator, native

# The tool that converts, the suffix of its output, and what runs that.
ROUTES = {
    "ir": ("graphwright", ".xml", native),
    "onnx": ("graphwright", ".onnx", native),
    "evaluator": (None, None, in_evaluator),
    "read-back": ("graphwright", ".xml", in_evaluator),
    "ovc-read-back": ("ovc", ".xml", in_evaluator),
    "ovc": ("ovc", ".xml", native),
    "onnxslim": ("onnxslim", ".onnx", native),
}


def check(model, folder, route):
    """The counts of ops and of transposes, for a route that writes a file."""
    tool, suffix, runtime = ROUTES[route]
    path = converted(model, folder / f"out{suffix}", tool=tool) if tool else model
    runs, limit, run = samples(model), tolerance(model), runtime(path)
    for inputs, outputs in runs:
        expect(run(inputs), outputs, limit)
    ops = op_counts(path) if tool else None
    return None if ops is None else (ops.total(), ops["Transpose"])


def matching(models, route):
    found = {}
    for model, ops in each_model(models, check, route):
        found[model] = ops
        size = f", with {ops[0]} ops and {ops[1]} transposes" if ops else ""
        print(f"{model}: matches{size}", flush=True)
    print(f"{route}: {len(found)} of {len(models)} match")
    return found


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--route", choices=ROUTES, default="ir")
    parser.add_argument("--vs", choices=["ovc", "onnxslim"], help="compare the counts of ops")
    args = parser.parse_args()
    ours = matching(args.models, args.route)
    theirs = matching(args.models, args.vs) if args.vs else {}
    if ratios := [max(ours[m][0], 1) / max(theirs[m][0], 1) for m in theirs if ours.get(m)]:
        print(f"ops: {geometric_mean(ratios):.2f} of {args.vs}'s; at most {max(ratios):.2f}")


if __name__ == "__main__":
    main()
