"""Language models as transformers saves them: a folder with `config.json` and safetensors."""

from __future__ import annotations

from graphwright.formats.format import EXPLICIT_STATE, Format, Lazy, Match
from graphwright.formats.io.model_file import CHECKPOINT_CONFIG, ModelFile

CONFIG = CHECKPOINT_CONFIG


def _sniff(file: ModelFile) -> Match:
    if file.path is None or file.path.name != CONFIG:
        return Match.NO
    has_type = '"model_type"' in file.head_text and file.head_text.lstrip().startswith("{")
    return Match.YES if has_type or any(file.path.parent.glob("*.safetensors")) else Match.NO


FORMAT = Format(
    name="Transformers",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_checkpoint"),
    operators=None,
    options=(EXPLICIT_STATE,),
    runtime=Lazy(f"{__name__}.runtime", "Transformers"),
    weight_files=r"\.safetensors",
    last_resort=CONFIG,
)
