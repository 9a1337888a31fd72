import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.models import ints
from tests.support.nodes import check_nodes, model_of
from tests.support.routes import needs_opset

WORDS = np.array([["a b  c ", ""], ["The,end,", "the"]], object)
POOL = '["a", "b", "a", "b", "b", "b"]'
GRAMS = "min_gram_length=1, max_gram_length=2, max_skip_count=2, ngram_counts=[0, 2]"
GRAMS += ", ngram_indexes=[3, 0, 1, 2], weights=[0.5, 2.0, 3.0, 4.0]"


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        ("y = StringConcat(x, z)", {"x": WORDS, "z": WORDS[1]}),
        ("y, n = StringSplit(x)", {"x": WORDS}),
        ("y, n = StringSplit<maxsplit=1>(x)", {"x": WORDS}),
        ('y, n = StringSplit<delimiter=",">(x)', {"x": WORDS}),
        ('y = RegexFullMatch<pattern="[Tt]he.*">(x)', {"x": WORDS}),
        (
            'y = StringNormalizer<stopwords=["THE"], case_change_action="UPPER", locale="C">(x)',
            {"x": WORDS[1]},
        ),
        ('y = StringNormalizer<stopwords=["the"], is_case_sensitive=1>(x)', {"x": WORDS[1, 1:]}),
        (
            f'y = TfIdfVectorizer<mode="TF", {GRAMS}, pool_strings={POOL}>(x)',
            {"x": np.array(list("abcbab"), object)},
        ),
    ],
)
@needs_opset(21)
def test_text(nodes, inputs):
    check_nodes(nodes, skip=["ir"], **inputs)  # IR has no such layers


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_counting_integer_tokens(mode):
    nodes = f'y = TfIdfVectorizer<mode="{mode}", {GRAMS}, pool_int64s=[1, 2, 1, 2, 2, 2]>(x)'
    check_nodes(nodes, x=ints(1, 2, 3, 2, 1, 2, 2, 2, 0, 2).reshape(2, 5))


def test_ir_refuses_text_ops_by_name(tmp_path):
    with pytest.raises(Unsupported, match="StringConcat"):
        graphwright.convert(model_of("y = StringConcat(x, x)", {"x": WORDS}), tmp_path / "m.xml")


@pytest.mark.parametrize("pixel_format", ["RGB", "BGR"])
def test_image_decoder(pixel_format):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    feeds = {"x": np.frombuffer(b"P6 3 2 255 " + pixels.tobytes(), np.uint8)}
    model = graphwright.load(model_of(f'y = ImageDecoder<pixel_format="{pixel_format}">(x)', feeds))
    assert model.graph.outputs[0].dims[2] == 3
    pytest.importorskip("PIL")
    wanted = pixels if pixel_format == "RGB" else pixels[..., ::-1]
    np.testing.assert_array_equal(graphwright.evaluate(model, feeds)["y"], wanted)
