"""Race a peer on your own models: python -m benchmarks.race MODEL... [--vs onnxslim]."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.commands import SCRATCH, command, measure

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="+")
parser.add_argument("--vs", choices=["ovc", "onnxslim"], default="ovc")
parser.add_argument("--runs", type=int, default=5)
parser.add_argument("--fp16", action="store_true")
args = parser.parse_args()


def one_run(tool, model):
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        out = Path(folder, "out.xml" if args.vs == "ovc" else "out.onnx")
        return measure(command(tool, model, out, args.fp16))


ratios = []
for model in args.models:
    rounds = [one_run("graphwright", model) + one_run(args.vs, model) for _ in range(1 + args.runs)]
    # The first round only warms the file cache.
    seconds, mib, peer_seconds, peer_mib = map(median, zip(*rounds[1:], strict=True))
    ratios.append((seconds / peer_seconds, mib / peer_mib))
    print(
        f"{model}: {seconds:.2f} s, {mib:.0f} MiB;",
        f"{args.vs} {peer_seconds:.2f} s, {peer_mib:.0f} MiB",
    )
time_ratio, memory_ratio = map(geometric_mean, zip(*ratios, strict=True))
print(f"against {args.vs}: time {time_ratio:.2f}x, memory {memory_ratio:.2f}x")
