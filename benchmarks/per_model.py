"""What the commands that take models share: arguments, inputs, and a child for each model."""

import argparse
import glob
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.child import in_child
from benchmarks.commands import command
from graphwright import load
from graphwright.verification.measure import TOLERANCES, coarsest_precision
from graphwright.verification.pairing import Pairing
from graphwright.verification.reference import generated_samples, given_samples
from graphwright.verification.runtimes.select import open_runtime


def parser_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    return parser


def each_model(models, job, *arguments):
    """Call `job(model, scratch folder, *arguments)`. Print a failure, and yield any result."""
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            status, result = in_child(job, model, Path(folder), *arguments)
        if status == "ok":
            yield model, result
        else:
            print(f"{model}: {status}: {result}", flush=True)


def samples(path):
    """Inputs, with the outputs of the model's own runtime. NAME.*.npz beside it may give them."""
    model = load(path)
    runtime = open_runtime(model, [], "native")
    if files := sorted(path.parent.glob(f"{glob.escape(path.stem)}.*.npz")):
        return given_samples(runtime, files)
    return generated_samples(runtime, model, Pairing(model, model, [], is_cut=False), 3, seed=0)


def tolerance(path):
    return TOLERANCES[coarsest_precision(["f32"], load(path))]


def converted(model, out, *flags, tool="graphwright"):
    done = subprocess.run([*command(tool, model, out), *flags], capture_output=True, text=True)
    if done.returncode or not out.exists():
        raise RuntimeError(f"{tool} did not convert it: {(done.stderr or done.stdout)[-200:]}")
    return out


def report_of(*arguments):
    """What a command of graphwright prints with --json."""
    argv = [sys.executable, "-m", "graphwright", *arguments, "--json"]
    done = subprocess.run(argv, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)
