"""Base classes for runtimes. Each library is imported on first use, with telemetry off."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np

from graphwright.errors import UsageError
from graphwright.extras import import_extra, install_hint, reported_as
from graphwright.graph import Model
from graphwright.record import Record

Values: TypeAlias = dict[str, Any]  # arrays, or lists of them
Caller: TypeAlias = Callable[[Mapping[str, Any]], Values]


class Settings(Record):
    device: str = "CPU"
    precision: str = "f32"


DEFAULT_SETTINGS = Settings()


class Refusal(UsageError):
    """A runtime failed to load a model, or to run it on some inputs."""


class Runtime:
    """A loaded model, ready to run. Tensors are addressed by their names in `model`."""

    label: str
    precision = "f32"  # or "quantised", if it rounds activations where the graph does not
    is_language_model = False  # it is for generation, and not for arbitrary caches and masks

    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        """Compute the tensors in `names`, by default the outputs. No state is kept between runs."""
        raise NotImplementedError

    def start(self, names: Sequence[str]) -> Caller:
        """A function that computes `names`, and keeps the model's variables between its calls."""
        return partial(self.run, names=names)

    def exposes(self, name: str) -> bool:
        return True

    def tokenized(self, text: str) -> list[int] | None:
        """The text's token ids, if the model comes with a tokenizer."""
        return None


class Native(Runtime):
    """A format's own runtime. `package` is the module to import."""

    package: ClassVar[str]
    needs_every_input: ClassVar[bool] = True  # even those that the chosen outputs do not depend on
    takes_settings: ClassVar[bool] = False

    def __init__(self, model: Model, path: Path, settings: Settings) -> None:
        super().__init__(model)
        if settings != DEFAULT_SETTINGS and not self.takes_settings:
            raise UsageError("--device and --precision are for IR and ONNX models")

    @classmethod
    def source_of(cls, model: Model) -> Any:
        """What the runtime loads, by default the model's file. Raises if it can load nothing."""
        if model.files.graph is None:
            raise UsageError(f"{cls.package} needs the model in a file")
        return model.files.graph

    @classmethod
    def is_installed(cls) -> bool:
        return find_spec(cls.package) is not None

    @classmethod
    def imported(cls) -> Any:
        return import_extra(cls.package, "running this model")

    @classmethod
    def install_hint(cls) -> str:
        return install_hint(cls.package)

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        wanted = self.model.graph.output_names if names is None else names
        with self.refusing():
            values = self._run(inputs, tuple(wanted))
        return dict(zip(wanted, map(_plain, values), strict=True))

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        raise NotImplementedError

    def refusing(self) -> AbstractContextManager[None]:
        def refusal(error: Exception) -> Refusal:
            text = " ".join(str(getattr(error, "message", error)).split())
            return Refusal(f"{self.label} says: {text[:500]}")

        return reported_as(refusal)


def _plain(value: Any) -> Any:
    """Convert a runtime's output to the evaluator's form: arrays, lists and decoded strings."""
    if value is None or isinstance(value, list):
        return [_plain(item) for item in value or ()]
    array = np.asarray(value)
    if array.dtype.kind not in "OSU":
        return array
    items = array.ravel().tolist()
    texts = [x.decode(errors="surrogateescape") if isinstance(x, bytes) else x for x in items]
    return np.array(texts, object).reshape(array.shape)


def no_device(package: str, device: str, known: Iterable[str]) -> UsageError:
    return UsageError(f"{package} has no device {device!r}", f"It has: {', '.join(known)}.")
