import numpy as np
import pytest

from graphwright.verification.measure import gap_between

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("got", "wanted", "error"),
    [
        ([1, 10], [0, 10], 0.1),
        ([2e-3, 1e-3], [1e-3, 1e-3], 1),  # small outputs get no slack
        ([1e-9], [0], 1e-5),  # but the rounding of a zero does
        ([1, -1e9], [2, -1e9], 0.5),  # a mask's fill hides nothing
        ([1, 2e5, 1e6], [0, 2e5, 1e6], 1e-6),
        ([NAN, -INF, 3], [NAN, -INF, 4], 0.25),
        ([], [], 0),
    ],
)
def test_an_error_is_a_share_of_the_largest_value(got, wanted, error):
    gap = gap_between(np.float32(got), np.float32(wanted))
    assert (gap.error, gap.problem) == (pytest.approx(error), "")


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        (np.float32([NAN]), np.float32([1])),
        (np.float32([INF]), np.float32([-INF])),
        (np.float32([3e38]), np.float32([INF])),
        (np.float32([1]), np.float32([1, 1])),
        (np.int32([1]), np.int64([1])),
        (np.int64([2**60, 5]), np.int64([2**60 + 1, 5])),
        (np.array(["a"], object), np.array(["b"], object)),
        ([np.float32([1])], [np.float32([1])] * 2),
    ],
)
def test_no_tolerance_excuses_these(got, wanted):
    assert gap_between(got, wanted).exceeds(1e30)
