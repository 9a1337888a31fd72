"""The differential test's own parts: it must notice a fault, and survive one."""

import signal

import numpy as np
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Floor
from graphwright.ops.reductions import ReduceSum
from tests.differential import allowance, limits
from tests.differential.cases import Case, random_case
from tests.differential.shrinking import shrink
from tests.differential.workers import RuntimeFailure, Worker


def case_of(build, values):
    b, x = Builder(), np.array(values, np.float32)
    b.output("y", build(b, b.input("x", Fact(DType.f32, x.shape))))
    return Case(Model(b.graph), [[{"x": x}]])


def unexplained(case, got):
    (feeds,) = case.feeds()
    twins = allowance.perturbed(case.model, allowance.Precision())
    samples = (limits.run(twin, feeds)["y"] for twin in twins)
    want = graphwright.evaluate(case.model, feeds)["y"]
    return allowance.unexplained(np.array(got, np.float32), want, samples).tolist()


def test_a_small_element_is_judged_on_its_own_scale():
    case = case_of(lambda b, x: b.mul(x, 3), [1e4, 1e-9])
    assert unexplained(case, [30000.01, 0]) == [False, True]


def test_a_sum_may_be_off_by_the_rounding_of_terms_that_cancel():
    case = case_of(lambda b, x: b.reduce(ReduceSum, x, [1]), [[1e4, -1e4, 1], [1, -1, 1]])
    assert unexplained(case, [1.001, 1.001]) == [False, True]


def test_an_exact_quotient_must_be_floored_exactly():
    case = case_of(lambda b, x: b(Floor(), b.div(x, 41)), [41, 40.999996])
    assert unexplained(case, [0, 1]) == [True, False]


@pytest.mark.parametrize(("fault", "symptom"), [("SIGKILL", "crash"), ("SIGSTOP", "hang")])
def test_a_worker_reports_its_end_and_starts_again(tmp_path, fault, symptom):
    case, worker = case_of(lambda b, x: b.mul(x, 3), [1, 2]), Worker("onnxruntime")
    graphwright.save(case.model, path := tmp_path / "model.onnx")
    try:
        worker.run(path, case.feeds(), optimise=False)
        worker.process.send_signal(getattr(signal, fault))
        with pytest.raises(RuntimeFailure) as failure:
            worker.run(
                path, case.feeds(), optimise=False, patience=0.2 if symptom == "hang" else 60
            )
        assert failure.value.symptom == symptom
        assert worker.run(path, case.feeds(), optimise=False)[0]["y"].tolist() == [3, 6]
    finally:
        worker.stop()


def test_a_case_shrinks_to_the_op_at_fault():
    def has_product(case):
        return "MatMul" in case.model.op_counts()

    cases = (case for seed in range(200) if (case := random_case(seed)) and has_product(case))
    large = next(x for x in cases if x.model.op_counts().total() > 15 and not x.options)
    small = shrink(large, has_product)
    assert has_product(small)
    assert small.model.op_counts().total() <= 3
