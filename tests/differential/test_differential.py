from collections import Counter

from tests.differential.compare import ROUTES, SAME, Bench
from tests.differential.search import Search


def test_random_graphs_keep_their_results_in_the_real_runtimes():
    with Bench() as bench:
        search = Search(bench)
        reports = [report for seed in range(40) for report in search.run(seed)]
    assert not reports, "\n".join(reports)
    totals = Counter(route for route, _, _ in search.tally.elements())
    for route in ROUTES:  # refusals and admitted limits must not hide everything
        assert search.tally[route, SAME, ""] > 0.7 * totals[route], str(search)
