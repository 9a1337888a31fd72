"""String ops and TfIdfVectorizer."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import strings as ops
from graphwright.ops.onnx.text import TfIdfVectorizer
from graphwright.rewrite import Replacement


@writes(ops.StringConcat)
def string_concat(b: OnnxBuilder, op: ops.StringConcat, x: Tensor, y: Tensor) -> Replacement:
    return b.onnx("StringConcat", x, y)


@writes(ops.StringSplit)
def string_split(b: OnnxBuilder, op: ops.StringSplit, x: Tensor) -> Replacement:
    return b.onnx("StringSplit", x, delimiter=op.delimiter or None, maxsplit=op.limit)


@writes(ops.StringNormalizer)
def string_normalizer(b: OnnxBuilder, op: ops.StringNormalizer, x: Tensor) -> Replacement:
    case = {"case_change_action": op.change, "is_case_sensitive": int(op.case_sensitive)}
    return b.onnx("StringNormalizer", x, stopwords=op.stopwords or None, locale=op.locale, **case)


@writes(ops.RegexFullMatch)
def regex_full_match(b: OnnxBuilder, op: ops.RegexFullMatch, x: Tensor) -> Replacement:
    return b.onnx("RegexFullMatch", x, pattern=op.pattern)


@writes(TfIdfVectorizer)
def tf_idf_vectorizer(b: OnnxBuilder, op: TfIdfVectorizer, x: Tensor) -> Replacement:
    attributes = {name: getattr(op, name) for name in op.fields if getattr(op, name) != ()}
    attributes["pool_strings" if x.dtype is DType.string else "pool_int64s"] = attributes.pop(
        "pool"
    )
    return b.onnx("TfIdfVectorizer", x, **attributes)
