"""Making mutants of an example, and judging what the optimiser makes of each."""

import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import graphwright
from graphwright.errors import GraphwrightError, Unsupported
from graphwright.formats.ir.writer import IrTarget
from graphwright.formats.onnx.writer import OnnxTarget
from graphwright.graph import Model
from graphwright.pipeline import stages
from tests.checking import WrongRewrite, checking_rewrites
from tests.checking.trials import ordinary_run
from tests.mutation.examples import EXAMPLES
from tests.mutation.mutations import MUTATIONS, Inapplicable
from tests.support.runtimes import openvino_runner, run_onnxruntime

TARGETS = IrTarget, lambda: OnnxTarget(opset=17), IrTarget, lambda: OnnxTarget(opset=21)

_ATTEMPTS = 4


def mutant(example, seed):
    """The mutated example, and the names of its mutations.

    The first seeds apply each mutation alone, and later ones add one or two others.
    """
    random = np.random.default_rng([zlib.crc32(example.encode()), seed])
    others = random.choice(MUTATIONS, random.integers(3) if seed >= len(MUTATIONS) else 0)
    graph, applied = EXAMPLES[example]().graph, []
    for mutate in [MUTATIONS[seed % len(MUTATIONS)], *others]:
        for _ in range(_ATTEMPTS):
            with suppress(Inapplicable, GraphwrightError), np.errstate(all="ignore"):
                graph = mutate(graph, random)
                applied.append(mutate.__name__)
                break
    return Model(graph), applied


def optimise(source, target, effort=1):
    """The optimised model, and the checker that saw each rewrite and then the whole result."""
    model = source.copy()
    with checking_rewrites(effort) as checker, checker.running_pass("the optimiser", model.graph):
        stages.optimise(model, target)
        stages.make_legal(model, target)
    return model, checker


def judge(example, seed):
    """Raise WrongRewrite if the mutant's results change."""
    source, applied = mutant(example, seed)
    if not applied or not (run := ordinary_run(source.graph, seed)):
        return
    target = TARGETS[zlib.crc32(f"{example} {seed}".encode()) % len(TARGETS)]()
    if "in_f64" in applied:  # what is lost there is lost in the file, and IR computes in f32
        target = OnnxTarget()
    elif "unusual_sibling" in applied:  # the evaluator may accept operands that OpenVINO does not
        target = IrTarget()
    try:
        model, checker = optimise(source, target, 1 + ("rounded_whole_numbers" in applied))
        if checker.fired and isinstance(target, OnnxTarget):
            _compare(_in_onnxruntime, model, *run)
        elif checker.fired and applied == ["unusual_sibling"]:
            _compare(_in_openvino, model, *run)
    except Unsupported:
        return
    except Exception as error:
        error.add_note(f"{example} with seed {seed} and {', '.join(applied)}:\n{source}")
        raise


def _compare(run, model, feeds, differs):
    with tempfile.TemporaryDirectory() as folder:
        results = run(model, Path(folder), feeds)
    if difference := differs([results[name] for name in model.graph.output_names]):
        raise WrongRewrite("the written model", difference)


def _in_onnxruntime(model, folder, feeds):
    graphwright.save(model, path := folder / "model.onnx")
    try:
        return run_onnxruntime(str(path), feeds)
    except NoKernel:
        return graphwright.evaluate(graphwright.load(path), feeds)


def _in_openvino(model, folder, feeds):
    graphwright.save(model, path := folder / "model.xml")
    return openvino_runner(path)(feeds)
