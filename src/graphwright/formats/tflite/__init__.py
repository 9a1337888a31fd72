"""TensorFlow Lite (LiteRT) flatbuffers, read without the interpreter."""

from __future__ import annotations

from graphwright.formats.format import EXPLICIT_STATE, SIGNATURE, Format, FormatOption, Lazy, Match
from graphwright.formats.io.model_file import ModelFile


def _sniff(file: ModelFile) -> Match:
    return Match.YES if file.head[4:8] == b"TFL3" else Match.NO


FORMAT = Format(
    name="TFLite",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_tflite"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    options=(
        SIGNATURE,
        EXPLICIT_STATE,
        FormatOption.switch(
            "stateful", "Keep the state of TFLite's sequence layers between calls."
        ),
    ),
    runtime=Lazy(f"{__name__}.runtime", "LiteRT"),
    suffix=".tflite",
    owns_suffix=True,
    remarks="`VAR_HANDLE`, `READ_VARIABLE`, `ASSIGN_VARIABLE` and `CALL_ONCE` become state. See "
    "[TensorFlow Lite](tflite.md) for what is refused.",
)
