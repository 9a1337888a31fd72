"""Time our output against a peer's in their runtime, on each model's largest inputs."""

from functools import partial
from statistics import geometric_mean, median
from timeit import timeit

from benchmarks.per_model import converted, each_model, parser_of, samples
from benchmarks.runtimes import native

WARM_UP, ROUNDS = 3, 20
SUFFIXES = {"ovc": ".xml", "onnxslim": ".onnx"}


def ratio(model, folder, peer):
    inputs = max((run.inputs for run in samples(model)), key=element_count)
    ours, theirs = (
        partial(native(converted(model, folder / f"{tool}{SUFFIXES[peer]}", tool=tool)), inputs)
        for tool in ("graphwright", peer)
    )
    # They take turns, so that a change in the machine's load falls on both.
    ratios = [timeit(ours, number=1) / timeit(theirs, number=1) for _ in range(WARM_UP + ROUNDS)]
    return median(ratios[WARM_UP:])


def element_count(inputs):
    return sum(value.size for value in inputs.values())


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--vs", choices=SUFFIXES, default="ovc")
    args, ratios = parser.parse_args(), []
    for model, share in each_model(args.models, ratio, args.vs):
        ratios.append(share)
        print(f"{model}: {share:.2f}", flush=True)
    if ratios:
        print(f"latency: {geometric_mean(ratios):.2f} of {args.vs}'s; at most {max(ratios):.2f}")


if __name__ == "__main__":
    main()
