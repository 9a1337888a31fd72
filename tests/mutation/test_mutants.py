from itertools import product

import pytest

from tests.checking.coverage import optimisations
from tests.mutation.examples import EXAMPLES
from tests.mutation.judge import TARGETS, judge, optimise
from tests.mutation.mutations import MUTATIONS

SLOW = "attention", "cell", "counter", "dynamic-product", "layout", "qlinear", "zero"

# These need random ops or TensorFlow's, and their own tests cover them.
WITHOUT_EXAMPLES = {"decide-random-mask", "erfc-in-gelu-as-erf", "omit-unread-trace"}


@pytest.mark.parametrize("example", EXAMPLES)
def test_mutants_keep_their_results(example):
    step = 4 if example.startswith(SLOW) else 1
    for seed in range(int(example[-1]) % step, len(MUTATIONS), step):
        judge(example, seed)


def test_every_rule_is_checked_on_some_example():
    unchecked = optimisations() - WITHOUT_EXAMPLES
    for target, make in product(TARGETS[:2], EXAMPLES.values()):
        unchecked -= optimise(make(), target())[1].checked.keys()
    assert not unchecked
