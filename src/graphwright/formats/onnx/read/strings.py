"""String ops and TfIdfVectorizer."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import strings as ops
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.text import TfIdfVectorizer, Weighting


@reads("StringConcat")
def string_concat(b: Builder, node: OnnxNode, x: Tensor, y: Tensor) -> Tensor:
    return b(ops.StringConcat(), x, y)


@reads("StringSplit")
def string_split(b: Builder, node: OnnxNode, x: Tensor) -> Sequence[Tensor]:
    limit = node.int("maxsplit", -1)
    op = ops.StringSplit(node.string("delimiter", ""), limit if limit >= 0 else None)
    return b.node(op, x).outputs


@reads("StringNormalizer")
def string_normalizer(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    change = node.word("case_change_action", "NONE", ops.CaseChange)
    stopwords, locale = node.strings("stopwords", ()), node.string("locale", None)
    return b(ops.StringNormalizer(stopwords, node.flag("is_case_sensitive"), change, locale), x)


@reads("RegexFullMatch")
def regex_full_match(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.RegexFullMatch(node.string("pattern")), x)


@reads("TfIdfVectorizer")
def tf_idf_vectorizer(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    op = TfIdfVectorizer(
        node.word("mode", "", Weighting),
        node.int("min_gram_length"),
        node.int("max_gram_length"),
        node.int("max_skip_count"),
        node.ints("ngram_counts"),
        node.ints("ngram_indexes"),
        node.strings("pool_strings", ()) or node.ints("pool_int64s"),
        node.floats("weights", ()),
    )
    return b(op, x)
