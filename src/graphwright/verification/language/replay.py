"""Diagnosing one call of a script. Each run of a model first repeats the calls before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from graphwright.formats.runtime import Runtime, Values
from graphwright.verification.diagnosis import Diagnosis
from graphwright.verification.language.playing import Player
from graphwright.verification.language.ports import Ports
from graphwright.verification.language.scripts import Call
from graphwright.verification.measure import Gap
from graphwright.verification.pairing import Pairing, Renamed
from graphwright.verification.reference import Sample
from graphwright.verification.report import Outcome


def diagnose(
    source: Player,
    converted: Player,
    calls: Sequence[Call],
    outcomes: Mapping[str, Outcome],
    tolerance: float,
) -> Diagnosis:
    """Compare the intermediate tensors of the last call, whose `outcomes` are given."""
    names = source.runtime.model.graph.output_names
    sample = Sample(*_last(source, calls, names))
    ours = _replay(source, source, calls) if source.ports.beams else source.runtime
    everything = dict.fromkeys(names, Outcome("match", Gap())) | dict(outcomes)
    return Diagnosis(ours, _replay(source, converted, calls), sample, everything, tolerance)


def _last(player: Player, calls: Sequence[Call], names: Sequence[str]) -> tuple[Values, Values]:
    return deque(player.exchanges(calls, names), maxlen=1)[0]


def _replay(source: Player, player: Player, calls: Sequence[Call]) -> Renamed:
    return _Replay(player.runtime, _ByRole(source, player), player.ports, calls)


class _ByRole(Pairing):
    def __init__(self, source: Player, converted: Player) -> None:
        model = converted.runtime.model
        self.inputs = {}
        self.outputs = {name: name for name in model.graph.output_names}
        self.outputs[source.ports.logits] = converted.ports.logits
        self.shared = model.tensors().keys() | self.outputs.keys()


class _Replay(Renamed):
    """It ignores the source's inputs, since it has a cache of its own."""

    def __init__(
        self, inner: Runtime, pairing: Pairing, ports: Ports, calls: Sequence[Call]
    ) -> None:
        super().__init__(inner, pairing)
        self._player, self._calls = Player(inner, ports), calls

    def around(self, runtime: Runtime) -> Renamed:
        return _Replay(runtime, self.pairing, self._player.ports, self._calls)

    def feeds(self, inputs: Mapping[str, Any]) -> Values:
        return self._player.inputs(self._calls[0])

    def _run(self, inputs: Mapping[str, Any], names: Sequence[str]) -> Values:
        return _last(self._player, self._calls, names)[1]
