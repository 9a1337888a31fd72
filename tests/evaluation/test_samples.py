from itertools import islice

import numpy as np
import pytest

import graphwright
from graphwright.errors import UsageError
from graphwright.evaluation.inputgen.values import NoSamples, accepted_samples
from tests.support.models import floats, onnx_model
from tests.support.runtimes import run_onnxruntime


def drawn(text, count=4, seed=0, **weights):
    """Inputs for the model, each of which onnxruntime has accepted too."""
    model = onnx_model(text, **weights)
    samples = [x for x, _ in islice(accepted_samples(graphwright.load(model), seed), count)]
    for inputs in samples:
        run_onnxruntime(model, inputs)
    return samples


def test_a_seed_gives_the_same_inputs_at_several_sizes():
    text = "(float[n,t] x) => (float[n,t] y) { y = Relu(x) }"
    first, again, other = ([x["x"].tolist() for x in drawn(text, seed=s)] for s in (1, 1, 2))
    assert first == again != other
    assert len({np.shape(x) for x in first}) > 1


def test_ids_fit_their_table_and_masks_end_in_padding():
    text = """(int64[n,t] ids, int64[n,t] mask) => (float[n,t] y) {
        found = Gather(table, ids)  weights = Cast<to=1>(mask)  y = Mul(found, weights) }"""
    samples = drawn(text, 8, table=floats(7))
    assert set(np.concatenate([x["ids"].ravel() for x in samples])) == set(range(7))
    assert all((np.diff(x["mask"]) <= 0).all() and x["mask"][:, 0].all() for x in samples)
    assert not all(x["mask"].all() for x in samples)


def test_a_mask_covers_the_cache_and_the_new_tokens():
    text = """(int64[n,t] ids, int64[n,total] mask, float[n,2,past,4] cache)
        => (float[n,t] y, float[n,total] z, float[n,2,past,4] w) {
        y = Gather(table, ids)  z = Cast<to=1>(mask)  w = Relu(cache) }"""
    for x in drawn(text, table=floats(9)):
        assert x["mask"].shape[1] == x["ids"].shape[1] + x["cache"].shape[2]


def test_an_image_survives_the_way_down_and_up():
    text = """(float[n,1,h,w] x) => (float[n,1,?,?] y) {
        down = MaxPool<kernel_shape=[16,16], strides=[16,16]>(x)
        up = ConvTranspose<strides=[16,16]>(down, kernel)
        y = Add(x, up) }"""
    assert len({x["x"].shape for x in drawn(text, kernel=floats(1, 1, 16, 16))}) > 1


def test_lengths_fit_their_sequences():
    text = """(float[t,n,3] x, int64[n] lengths) => (float[t,n,3] y) {
        y = ReverseSequence(x, lengths) }"""
    assert max(x["lengths"].max() for x in drawn(text)) > 1


def test_a_sparse_tensor_is_ordered_and_within_its_shape():
    text = """(int64[n,2] places, float[m] entries, int64[2] shape) => (float[?,?] y) {
        zeros = ConstantOfShape(shape)  y = ScatterND(zeros, places, entries) }"""
    for x in drawn(text):
        places = list(map(tuple, x["places"]))
        assert len(places) == len(x["entries"]) > 1
        assert places == sorted(set(places))


def test_a_scalar_takes_a_value_that_the_model_tests_for():
    text = "(int64 rate) => (bool y) { y = Equal(rate, usual) }"
    assert drawn(text, 1, usual=np.int64(16000))[0]["rate"] == 16000


def test_a_model_that_takes_nothing_is_an_error_with_its_reason():
    def refuse(inputs):
        raise UsageError("never")

    model = graphwright.load(onnx_model("(float[n] x) => (float[n] y) { y = Relu(x) }"))
    with pytest.raises(NoSamples, match="never"):
        next(accepted_samples(model, run=refuse))
