"""Convert torch's OpInfo samples, and list each op that does not give torch's results.

python -m benchmarks.torch_ops record FOLDER
python -m benchmarks.torch_ops {evaluator,ir,onnx} FOLDER [--variants f32,i64] [--only REGEX]

`record` exports the samples, which takes about 30 minutes. It keeps what FOLDER has already.
"""

import argparse
import json
import re
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import graphwright
from benchmarks.child import Wrong, in_child
from benchmarks.node_tests import import_ahead, report
from benchmarks.runtimes import in_evaluator, native

VARIANTS = "f32,i64,dynamic,core,bool"


def record_all(folder, variants, only):
    from tests.formats.pytorch import opinfo

    opinfo.record("add", "core", tempfile.TemporaryFile())  # noqa: SIM115  # imports ahead
    for variant in variants:
        for name in filter(re.compile(only).search, opinfo.op_infos()):
            case = folder / variant / name
            if not case.exists():
                case.mkdir(parents=True)
                in_child(record, opinfo, name, variant, case, seconds=60)


def record(opinfo, name, variant, case):
    if recorded := opinfo.record(name, variant, case / "model.pt2"):
        inputs, outputs, random = recorded
        np.savez(case / "inputs.npz", **inputs)
        np.savez(case / "outputs.npz", **outputs)
        (case / "random.json").write_text(json.dumps(random))


def check(route, scratch, case):
    inputs, outputs = (dict(np.load(case / f"{kind}.npz")) for kind in ("inputs", "outputs"))
    if route == "evaluator":
        results = in_evaluator(case / "model.pt2")(inputs)
    else:
        converted = Path(scratch, "out.xml" if route == "ir" else "out.onnx")
        graphwright.convert(case / "model.pt2", converted)
        results = native(converted)(inputs)
    random = json.loads((case / "random.json").read_text())
    for name, wanted in outputs.items():
        got = results[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            raise Wrong(f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}")
        if name not in random and not (close := is_close(got, wanted)).all():
            raise Wrong(f"{name} has {got[~close][:3]}, not {wanted[~close][:3]}")


def is_close(got, wanted):
    """Each element is judged on its own scale, down to a hundredth of the tensor's median."""
    if wanted.dtype.kind != "f":
        return np.asarray(got == wanted)
    sizes = np.abs(wanted[np.isfinite(wanted)])
    typical = max(float(np.median(sizes)), 1e-2) if sizes.size else 0
    tolerance = 1e-2 if wanted.dtype == np.float16 else 1e-3
    return np.asarray(np.isclose(got, wanted, tolerance, tolerance * typical / 100, equal_nan=True))


def recorded_cases(folder, only):
    cases = (done.parent for done in sorted(folder.glob("*/random.json")))
    return [(case.name, case) for case in cases if re.search(only, case.name)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("route", choices=["record", "evaluator", "ir", "onnx"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--variants", default=VARIANTS)
    parser.add_argument("--only", default="", help="a regular expression for the ops' names")
    args = parser.parse_args()
    variants = args.variants.split(",")
    if args.route == "record":
        return record_all(args.folder, variants, args.only)
    import_ahead(args.route)
    for variant in variants:
        cases = recorded_cases(args.folder / variant, args.only)
        report(f"{args.route}, {variant}", partial(check, args.route), cases)
    return None


if __name__ == "__main__":
    main()
