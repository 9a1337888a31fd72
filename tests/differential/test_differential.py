import pytest

from tests.differential.compare import compare


@pytest.mark.parametrize("first", range(0, 400, 50))
def test_optimising_keeps_the_results_of_random_graphs(first):
    assert sum(map(compare, range(first, first + 50))) > 100
