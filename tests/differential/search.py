"""Running seeds, and grouping what fails by kind."""

from collections import Counter, defaultdict

import numpy as np

from tests.differential.cases import random_case
from tests.differential.compare import FAILED, ONNXRUNTIME, OPTIMISING
from tests.differential.shrinking import shrink


class Search:
    """`tally` counts outcomes by route, and `kinds` has the failing seeds of each kind."""

    def __init__(self, bench):
        self._bench = bench
        self.graphs, self.tally, self.kinds = 0, Counter(), defaultdict(list)

    def run(self, seed):
        """Returns a report on each failure of the seed's case."""
        with np.errstate(all="ignore"):
            case = random_case(seed)
            if case is None:
                return []
            self.graphs += 1
            outcomes = self._bench.compare(case)
            failed = {route: x for route, x in outcomes.items() if x.verdict == FAILED}
            for route, outcome in outcomes.items():
                reason = "" if route in failed else outcome.reason
                self.tally[route, outcome.verdict, reason] += 1
            if ONNXRUNTIME in failed:
                failed.pop(OPTIMISING, None)
            # A wrong rule, or an exception of ours, shows on every route.
            distinct = {x.detail: (route, x) for route, x in reversed(failed.items())}
            return [self._report(seed, case, *failure) for failure in distinct.values()]

    def _report(self, seed, case, route, outcome):
        def fails(candidate):
            nonlocal outcome
            found = self._bench.compare(candidate, [route]).get(route)
            if found is None or found[:2] != outcome[:2]:
                return False
            outcome = found
            return True

        self._bench.restart()
        if not fails(case):
            self.kinds[kind := f"{route}: {outcome.reason}, only after earlier graphs"].append(seed)
            return f"seed {seed}, {kind}\n{outcome.detail}\n"
        small = shrink(case, fails)
        self._bench.restart()  # a fault may have spoilt a runtime's memory
        ops = sorted(small.model.op_counts())
        listed = " ".join(ops if len(ops) <= 4 else [small.model.graph.outputs[0].op.kind, "..."])
        kind = f"{route}: {outcome.reason}: {listed} {' '.join(small.options)}".strip()
        self.kinds[kind].append(seed)
        values = {name: x.ravel()[:6].tolist() for name, x in small.calls[-1][0].items()}
        return f"seed {seed}, {kind}\n{outcome.detail}\n{small}\nlast inputs begin {values}\n"

    def __str__(self):
        counts = [
            f"{count:7} {': '.join(filter(None, key))}" for key, count in sorted(self.tally.items())
        ]
        kinds = [f"{kind}: seeds {seeds}" for kind, seeds in sorted(self.kinds.items())]
        return "\n".join([f"{self.graphs} graphs", *counts, *kinds])
