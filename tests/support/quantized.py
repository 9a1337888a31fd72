"""Quantised values, the same on every run, and what OpenVINO makes of them."""

import ml_dtypes
import numpy as np

import graphwright
from tests.support.models import floats
from tests.support.runtimes import openvino_core


def codes(dtype, *shape):
    """Integers from the whole range of a type."""
    limits = ml_dtypes.iinfo(np.dtype(dtype))
    random = np.random.default_rng([len(shape), *shape])
    return np.asarray(random.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(*shape):
    return np.asarray(0.02 + abs(floats(*shape)) / 50, np.float32)


def product_input_types(source, folder):
    """The types of the values and of the weights, for each product that OpenVINO runs."""
    graphwright.convert(source, folder / "model.xml")
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino_core().compile_model(folder / "model.xml", "CPU", settings)
    return [
        tuple(port.get_element_type().get_type_name() for port in node.inputs()[:2])
        for node in compiled.get_runtime_model().get_ordered_ops()
        if node.get_rt_info()["layerType"].astype(str) in ("Convolution", "FullyConnected")
    ]
