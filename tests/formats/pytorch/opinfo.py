"""Programs made from torch's own OpInfo samples, with the results that torch gives.

One program holds several samples of an op. The outputs of sample 3 are `y3_0`, `y3_1` and so on.
"""

import logging
import random
import warnings
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree


class Variant(NamedTuple):
    dtype: torch.dtype
    samples: int
    is_dynamic: bool = False
    is_decomposed: bool = False


VARIANTS = {
    "f32": Variant(torch.float32, 12),
    "dynamic": Variant(torch.float32, 3, is_dynamic=True),
    "core": Variant(torch.float32, 4, is_decomposed=True),
    "i64": Variant(torch.int64, 5),
    "bool": Variant(torch.bool, 3),
}
_CANDIDATES, _LARGEST = 300, 5000  # samples to choose from; elements of a tensor


@cache
def op_infos():
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.full_name: info for info in op_db}


class Samples(torch.nn.Module):
    def __init__(self, info, samples):
        super().__init__()
        self.info, self.samples = info, samples

    def forward(self, *tensors):
        fed, results = iter(tensors), {}
        for index, sample in enumerate(self.samples):
            first, args, kwargs = pytree.tree_map_only(torch.Tensor, lambda _: next(fed), sample)
            leaves = pytree.tree_leaves(self.info(first, *args, **kwargs))
            for number, y in enumerate(filter(torch.is_tensor, leaves)):
                results[f"y{index}_{number}"] = torch.view_as_real(y) if y.is_complex() else y
        return results

    def tensors(self):
        leaves = filter(torch.is_tensor, pytree.tree_leaves(self.samples))
        return tuple(x.detach().clone(memory_format=torch.contiguous_format) for x in leaves)


def record(name, variant, path):
    """Save the program, and return its inputs, its outputs and the names of the random ones.

    Returns None if torch can export no sample.
    """
    info, variant_ = op_infos()[name], VARIANTS[variant]
    if variant_.dtype not in info.supported_dtypes("cpu"):
        return None
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            samples = _chosen(info, variant_, random.Random(variant))
            with suppress(Exception):
                return _saved(Samples(info, samples), variant_, path)
            for sample in samples[:2]:  # torch cannot export every sample that it can run
                with suppress(Exception):
                    return _saved(Samples(info, [sample]), variant_, path)
            return None
    finally:
        logging.disable(logging.NOTSET)


def _chosen(info, variant, rng):
    torch.manual_seed(0)
    made = islice(info.sample_inputs("cpu", variant.dtype), _CANDIDATES)
    samples = [(sample.input, sample.args, sample.kwargs) for sample in made]
    rng.shuffle(samples)
    return list(islice(filter(lambda sample: _is_plain(info, sample), samples), variant.samples))


def _is_plain(info, sample):
    """Are the sample's inputs and results small, dense and real tensors that NumPy can hold?"""
    module = Samples(info, [sample])
    with suppress(Exception):
        tensors = module.tensors()
        arrays = [x.numpy() for x in (*tensors, *module(*tensors).values())]
        is_plain = all(x.size <= _LARGEST and x.dtype.kind != "c" for x in arrays)
        return is_plain and len(arrays) > len(tensors)
    return False


def _saved(module, variant, path):
    tensors, shapes = module.tensors(), None
    if variant.is_dynamic and tensors:
        shapes = (tuple([torch.export.Dim.AUTO] * x.ndim for x in tensors),)
    program = torch.export.export(module, tensors, dynamic_shapes=shapes)
    if variant.is_decomposed:
        program = program.run_decompositions()
    torch.export.save(program, path)
    outputs = {name: y.numpy() for name, y in module(*module.tensors()).items()}
    if not outputs:
        raise ValueError("there are no samples")
    inputs = {f"tensors_{index}": x.numpy() for index, x in enumerate(module.tensors())}
    return inputs, outputs, _unrepeatable(program, module, outputs)


def _unrepeatable(program, module, outputs):
    targets = [node.target for node in program.graph.nodes]
    if any("empty" in str(target) for target in targets) and "empty" in module.info.name:
        return sorted(outputs)
    if not any(torch.Tag.nondeterministic_seeded in getattr(t, "tags", ()) for t in targets):
        return []
    run = program.module()
    again = [run(*module.tensors()) for _ in range(24)]  # a scalar may repeat by chance
    return [n for n, y in outputs.items() if any(not np.array_equal(a[n], y) for a in again)]
