import pytest

from tests.checking.coverage import optimisations
from tests.mutation.examples import EXAMPLES
from tests.mutation.judge import TARGETS, judge, optimise
from tests.mutation.mutations import MUTATIONS


@pytest.mark.parametrize("example", EXAMPLES)
def test_mutants_keep_their_results(example):
    for seed in range(len(MUTATIONS)):
        judge(example, seed)


def test_every_rule_is_checked_on_some_example():
    unchecked = optimisations()
    for make in EXAMPLES.values():
        for target in TARGETS[:2]:
            unchecked -= optimise(make(), target())[1].checked.keys()
    assert not unchecked
