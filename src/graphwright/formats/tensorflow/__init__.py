"""TensorFlow's GraphDefs, MetaGraphs, SavedModels and checkpoints, read without TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from graphwright.formats.format import SIGNATURE, Format, FormatOption, Lazy, Match
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.tensorflow.recognition import kind_of


def _sniff(file: ModelFile) -> Match:
    return Match.YES if kind_of(file) else Match.NO


def _tags(given: str | Sequence[str]) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    return tuple(tag for text in texts for tag in text.split(","))


FORMAT = Format(
    name="TensorFlow",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_tensorflow"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    options=(
        SIGNATURE,
        FormatOption("tags", "TAG,...", "The tags of the meta graph to use.", _tags, multiple=True),
        FormatOption("checkpoint", "PATH", "The checkpoint of a graph that is not frozen.", Path),
    ),
    runtime=Lazy(f"{__name__}.runtime", "TensorFlow"),
    weight_files=r"\.data-\d+-of-\d+",
    folder_files=("saved_model.pb", "saved_model.pbtxt"),
    remarks="`Placeholder` and `PlaceholderWithDefault` become inputs. `PartitionedCall`, "
    "`StatefulPartitionedCall` and other calls are inlined. TensorFlow 1's `Switch`, `Merge`, "
    "`Enter`, `Exit`, `NextIteration` and `LoopCond` become branches and loops.",
)
