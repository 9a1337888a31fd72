"""PT2E's quantise and dequantise ops, and fake quantisation."""

import torch
import torch.ao.quantization.fx._decomposed

from tests.formats.pytorch.support import check_torch, randn

ops = torch.ops.quantized_decomposed
X = (randn(2, 4, 6) * 5,)
SCALES, ZEROS = torch.tensor([0.03, 0.1, 0.5, 0.07]), torch.tensor([0, 3, -5, 100])


def test_constant_levels():
    def model(x):
        results = []
        for levels in (
            (0.03, 3, -128, 127, torch.int8),
            (0.03, 100, 10, 127, torch.uint8),
            (0.001, 0, -(2**15), 2**15 - 1, torch.int32),
        ):
            q = ops.quantize_per_tensor(x, *levels)
            results += [q, ops.dequantize_per_tensor(q, *levels)]
        q = ops.quantize_per_channel(x, SCALES, ZEROS, 1, -127, 127, torch.int8)
        return (
            *results,
            q,
            ops.dequantize_per_channel(q, SCALES.double(), None, 1, -127, 127, torch.int8),
            torch.fake_quantize_per_tensor_affine(x, 0.03, 7, 0, 255),
            torch.fake_quantize_per_tensor_affine(x, 0.003, 7, -1000, 1000),
            torch.fake_quantize_per_channel_affine(x, SCALES, ZEROS.int(), 1, -128, 127),
            torch.fake_quantize_per_channel_affine(x, SCALES, ZEROS + 0.25, 1, -128, 127),
        )

    check_torch(model, X)


def test_levels_chosen_at_run_time():
    def model(x):
        results, limits = [], (-128, 127, torch.int8)
        for choose in (ops.choose_qparams.tensor, ops.choose_qparams_symmetric.tensor):
            levels = choose(x, -127, 127, 1e-7, torch.int8)
            q = ops.quantize_per_tensor.tensor(x, *levels, *limits)
            results += [*levels, ops.dequantize_per_tensor.tensor(q, *levels, *limits)]
        for choose in (ops.choose_qparams_per_token, ops.choose_qparams_per_token_asymmetric):
            levels = choose(x, torch.int8)
            q = ops.quantize_per_token(x, *levels, *limits)
            results += [q, ops.dequantize_per_token(q, *levels, *limits, torch.float32)]
        return results

    check_torch(model, X)


def test_groups():
    def model(x):
        levels = SCALES.view(2, 2), ZEROS.view(2, 2) // 20, -8, 7, torch.int8, 3
        q = ops.quantize_per_channel_group(x, *levels)
        return q, ops.dequantize_per_channel_group(q, *levels, torch.float32)

    check_torch(model, (randn(2, 6),))


def test_half_precision_rounds():
    def model(x):
        half = ops.convert_element_type.no_fuse(x, torch.float16)
        return ops.convert_element_type.no_fuse(half, torch.float32)

    check_torch(model, X, tolerance=1e-6, skip=["ir"])  # OpenVINO removes such casts
