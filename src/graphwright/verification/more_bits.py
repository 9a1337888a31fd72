"""`--max-error` with `--weights`: give more bits to the matrices that cause the most error."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from graphwright.errors import UsageError
from graphwright.formats.exporting.target import Target
from graphwright.graph import DType, Model
from graphwright.graph.search import twins
from graphwright.passes.compression.plan import Plan, apply_plan
from graphwright.passes.compression.quantization import Quantization
from graphwright.passes.fold_budget import one_fold_budget
from graphwright.pipeline import stages
from graphwright.pipeline.options import ConvertOptions, as_tuple
from graphwright.record import Record
from graphwright.verification.max_error import weights_to_keep
from graphwright.verification.measure import Gap

_Choice = frozenset[Quantization]  # a matrix that it lacks stays in floats


class MoreBits(Record):
    """Raises matrices from 4 bits to 8, or to floats, until `measure(path)` is at most `limit`."""

    limit: float
    measure: Callable[[Path], Gap]
    suffix: str
    options: ConvertOptions

    def __call__(self, model: Model, target: Target, plan: Plan) -> Plan:
        wider = {stored: stored.in_8_bits() for stored in plan if stored.dtype is DType.u4}
        readers = {**plan, **{wide: plan[narrow] for narrow, wide in wider.items()}}

        def planned(choice: _Choice) -> Plan:
            return {stored: nodes for stored, nodes in readers.items() if stored in choice}

        def widened(kept: _Choice) -> _Choice:
            return frozenset(wider[stored] if stored in kept else stored for stored in plan)

        with TemporaryDirectory() as folder:

            @cache
            def gap_of(choice: _Choice) -> Gap:
                path = Path(folder, f"trial{self.suffix}")
                self._write_trial(model, target, planned(choice), path)
                return self.measure(path)

            plain, in_8_bits = frozenset(plan), widened(frozenset(wider))
            if not gap_of(plain).exceeds(self.limit) or not gap_of(in_8_bits).exceeds(self.limit):
                choice = widened(self._kept(wider, lambda kept: gap_of(widened(kept))))
            elif (least := gap_of(frozenset())).exceeds(self.limit):
                raise UsageError(
                    f"no choice of weights meets --max-error {self.limit:g}. "
                    f"With none quantised: {least}",
                    "Raise the limit, or look for the cause with --verify and no --weights.",
                )
            else:
                choice = in_8_bits - self._kept(planned(in_8_bits), lambda k: gap_of(in_8_bits - k))
            model.notes.append(
                f"{gap_of(choice)}, with more bits for {len(plain - choice)} of {len(plain)} "
                f"matrices; plain --weights {target.weights}: {gap_of(plain)}"
            )
        return planned(choice)

    def _kept(
        self, candidates: Iterable[Quantization], gap_keeping: Callable[[_Choice], Gap]
    ) -> _Choice:
        sizes = {stored: stored.matrix.weight.size for stored in candidates}
        return weights_to_keep(sizes, gap_keeping, self.limit)

    def _write_trial(self, model: Model, target: Target, plan: Plan, path: Path) -> None:
        trial, skip = model.copy(), as_tuple(self.options.skip)
        twin_of = dict(twins(model.graph, trial.graph))
        moved = {stored: [twin_of[node] for node in nodes] for stored, nodes in plan.items()}
        with one_fold_budget(trial.graph):
            apply_plan(trial.graph, moved, target.quantized_reader())
            stages.finish(trial, target, path, skip, optimises=self.options.optimize)
