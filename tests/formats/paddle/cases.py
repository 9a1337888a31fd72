"""Models that cover Paddle's ops. Both Paddle 2 and Paddle 3 build them: see record.py.

A case has inputs, and a line of Python for each thing that it computes. A line that starts with
`2:` or `3:` is for that release alone. In a shape, a letter is a dynamic dim.
"""

from typing import NamedTuple

import numpy as np

# ruff: noqa: E501

SIZES = ({"n": 2, "h": 6, "w": 8, "k": 12}, {"n": 1, "h": 9, "w": 5, "k": 7})


class Case(NamedTuple):
    inputs: dict  # a shape of normal floats, or a shape and a function of the generator and it
    lines: str


def whole(low, high, dtype="int64"):
    return lambda rng, shape: rng.integers(low, high, shape).astype(dtype)


def uniform(low, high):
    return lambda rng, shape: rng.uniform(low, high, shape).astype("float32")


def boxes(side):
    def draw(rng, shape):
        low, sides = (rng.uniform(a, z, (*shape[:-1], 2)) for a, z in ((0, 0.5), (0.2, 0.5)))
        return (side * np.concatenate([low, low + sides], -1)).astype("float32")

    return draw


def shares_of(total):
    """Counts that add up to `total`."""
    return lambda rng, shape: np.int32([total] if shape == (1,) else [total - 3, 3])


CASES = {
    "unary": Case(
        {"x": ("n", 4, 3), "u": (("n", 5), uniform(0.1, 0.9)), "i": (("n", 6), whole(-9, 9))},
        """
        [f(u) for f in (P.acos, P.asin, P.atan, P.atanh, P.log, P.log2, P.log10, P.log1p, P.sqrt)]
        [f(x) for f in (P.abs, P.asinh, P.cos, P.cosh, P.erf, P.exp, P.expm1, P.sin, P.sinh)]
        [f(x) for f in (P.tanh, P.sign, P.square, P.floor, P.ceil, P.trunc, P.neg, P.frac)]
        P.acosh(u + 1), P.rsqrt(u), P.reciprocal(u), P.tan(u), P.logit(u), P.logit(u, 0.3)
        [f(1 / P.floor(x) * P.ceil(x).clip(0, 1)) for f in (P.isnan, P.isinf, P.isfinite)]
        P.round(i.astype("float32") / 2), P.floor(P.log2(2 ** i.abs().astype("float32")))
        3: P.round(x * 10, 1), P.round(x * 100, -1), P.sin(i)
        x**2, u**0.7, i**2, P.scale(x, 2, 3), P.scale(x, 2, 3, False), P.scale(i, 2.7, 1.5)
        P.scale(x, u[0, :1]), P.increment(u.sum().reshape([1]), 2), i * 3 + 1, 1 - x
        x.clip(-0.5, 0.5), x.clip(min=0), i.clip(max=3), i.astype("int32").clip(0), x.clip(u[0, :1], 1)
        (x * 3).astype("int32"), i.astype("bool"), P.logical_not(i), ~i, ~(x > 0)
        [f(4 * x) for f in (F.relu, F.relu6, F.sigmoid, F.silu, F.swish, F.softsign, F.mish)]
        [f(4 * x) for f in (F.hardswish, F.hardsigmoid, F.hardtanh, F.hardshrink, F.softshrink)]
        [f(x) for f in (F.elu, F.celu, F.selu, F.gelu, F.log_sigmoid, F.tanhshrink, F.softplus)]
        F.gelu(x, True), F.leaky_relu(x, 0.3), F.softplus(x, 2, 1), F.thresholded_relu(x, 0.3)
        P.stanh(x), F.glu(x, 1), F.maxout(x.unsqueeze(2), 2)
        F.prelu(x, w(1)), F.prelu(x, w(4)), F.prelu(x, w(3), data_format="NLC")
        F.softmax(x, 1), F.log_softmax(x), F.softmax(x.sum())
        F.dropout(x, 0.3, training=False), F.dropout(x, 0.3, training=False, mode="downscale_in_infer")
        3: F.rrelu(x, training=False), F.swiglu(u, u + 1), F.swiglu(x.flatten(1))
        2: op("dropout", X=x, dropout_prob=0.25, is_test=True, to="Out Mask")[0]
        2: op("prelu", X=x, Alpha=w(1, 4, 3), mode="element"), op("soft_relu", X=x, threshold=1.0)
        2: op("mish", X=x, threshold=0.5)
        F.log_softmax(x * 60, 1), F.softmax(x * 60).log(), F.softmax_with_cross_entropy(u * 300, i[:, :1] % 5)
        F.hardshrink(x.round(), 1.0), P.erfinv(u), P.lgamma(u), P.digamma(u)
        """,
    ),
    "binary": Case(
        {"x": ("n", 4, 3), "y": (4, 3), "i": (("n", 6), whole(-9, 9)), "j": ((6,), whole(1, 5))},
        """
        x + y, x - y, x * y, x / y, P.maximum(x, y), P.minimum(x, y), x % y, x.abs() ** y
        i // j, i // -j, i % j, i % -j, i / j, P.divide(i + 1, j), P.pow(i, j)
        x == y, x != y, x < y, x <= y, i > j, i >= j, P.equal_all(i, i), P.equal_all(x, x[:1] + 1)
        x * 1e-8 == 0, x * 1e-15 != y * 1e-15, 1 / x.floor() == 1 / y.floor(), P.equal_all(y * 1e-9, y * 0), P.isclose(y * 1e-16, y * 0, 0.0, 0.0)
        i & j, i | j, i ^ j, (x > 0) & (y > 0), P.logical_or(i, j), P.logical_xor(x > 0, y > 0)
        P.fmax(x.log(), y), P.fmin(x, y.log()), P.heaviside(x.floor(), y), P.atan2(x[0], y)
        P.add_n([x, x, x * 2]), P.where(x > 0, x, x * y), P.lerp(x, y, 0.3), P.masked_fill(x, x > y, 2.0)
        P.isclose(x[0], y, 0.5, 0.2), P.allclose(x, x + 1e-3, atol=0.1), x + y.astype("float64")
        3: x // y, P.copysign(x, y), P.bitwise_left_shift(i, j), P.bitwise_right_shift(i, j)
        3: (x > 0) + (y > 0), (x > 0) * (y > 0), x * y.sum().astype("float64"), x + i[0, 0]
        2: op("elementwise_add", X=x, Y=y[:, 0], axis=1), op("elementwise_sub", X=y[:, 0], Y=x, axis=1)
        F.cross_entropy(x[:, :, 0], i[:, :1] % 4), F.cross_entropy(x, F.softmax(x * x), soft_label=True)
        F.binary_cross_entropy(F.sigmoid(x), F.sigmoid(x + y)), F.smooth_l1_loss(x, x * y, "none")
        F.binary_cross_entropy_with_logits(x, F.sigmoid(x + y)), F.label_smooth(x), F.mse_loss(x, x * y)
        F.log_loss(F.sigmoid(y[:, :1]), F.sigmoid(y[:, 1:2])), F.cosine_similarity(y, y * y)
        """,
    ),
    "shapes": Case(
        {"x": ("n", 4, "w"), "i": ((3,), whole(1, 4))},
        """
        P.shape(x), P.numel(x), P.is_empty(x), x.clone(), x.detach() + 1
        x.reshape([0, 2, -1]), x.reshape([P.shape(x)[0] * 2, -1]), x.reshape(P.shape(x)[::-1])
        x.flatten(), x.flatten(1), x.flatten(0, 1), x.sum().flatten(), x.transpose([2, 0, 1])
        x.unsqueeze([0, -1, 1]), x.unsqueeze(1).squeeze([1, 2]), x[:1, :, :1].squeeze(2), w(1, 3, 1).squeeze()
        P.concat([x, x * 2], -1), P.stack([x, x + 1], -1), P.concat([x, x], P.full([1], 1, "int32"))
        P.split(x, 2, 1), P.split(x, [1, -1, 2], 1), P.split(x, [i[0], -1], 2), P.unbind(x, 1), P.unstack(x, 1)
        x.expand([2, -1, -1, -1]), x[:, :1].expand([-1, i[0], -1]), x[:1, :, :1].expand_as(x)
        x.tile([2, 1]), x.tile([2, 1, 1, 2]), x.tile(i), P.broadcast_tensors([x[:, :1], w(4, 1)])
        P.meshgrid(x[0, 0], x[0, :, 0]), x.flip([0, -1]), x.roll(3), x.roll([1, -2], [1, 2])
        x[:, 1], x[-1], x[:, 1:3, -2:], x[:, i[0]], x[:, -i[0]], x[..., i[1] :], x[0, :, 1:], x[:, None, 9:]
        x[:, ::2], x[:, ::-1], x[:, 3:0:-2, 1], x[..., -2::-1], P.strided_slice(x, [1], [0], [4], [i[0].astype("int32")])
        P.strided_slice(x, [1], [2], [-1], [-1]), P.crop(x, [1, 2, -1], [0, 1, 0])
        x[:, -9::-1], x[:, 3:-9:-1], x[..., 2:-7:-1], P.tril_indices(3, 4, 1), P.triu_indices(4, 3, -1)
        put(x, S[:, 1], 5.0), put(x, S[:, 1:3, ::2], x[:, :2, ::2] * 2), put(x, S[-1, :, i[0]], w(4))
        put(x, S[:, None, 1], x[:, :1]), put(x, S[..., ::-2], 1.0), put(i, S[1:], 7)
        F.pad(x, [0, 0, 1, 2, 3, 0], value=2.0), F.pad(x, [1, 2], "reflect", data_format="NCL")
        [F.pad(x[:, None], [1, 2, 0, 1], mode) for mode in ("constant", "replicate", "circular")]
        F.pad(x[..., None], [1, 2, 0, 1], value=1.0, data_format="NHWC")
        P.full([2, i[0]], 1.5), P.full_like(x, 2), P.ones_like(i), P.zeros([2], "int32"), P.full([2], x[0, 0, 0])
        P.full([1], 2**30 + 1, "int64"), P.full([2], float("-inf")), P.assign(np.float32([[1, 2.5]]))
        P.assign(np.int64([3, -1])), P.assign(np.array([True, False])), P.eye(3), P.eye(2, 4, "int32")
        P.arange(i[0]), P.arange(1, 5, 0.5, "float32"), P.arange(P.shape(x)[2], 0, -2), P.linspace(0, 1, 7)
        P.arange(0, 0.3, 0.1, "float32"), P.arange(0, P.shape(x)[0].astype("float32") * 0.3, 0.1, "float32"), P.arange(0, 5, 1.5, "int64")
        F.sequence_mask(x[0, 0].abs() * 3), F.pad(x[:, None], [-1, 2, 1, -1], "circular")
        P.linspace(2, 9, 4, "int32"), P.linspace(3, 5, 1), P.logspace(0, 2, 3), F.sequence_mask(i), F.sequence_mask(i, 5)
        2: op("flatten2", X=x, axis=2, to="Out XShape")[0], op("expand", X=x, expand_times=[1, 2, 1])
        2: op("fill_constant_batch_size_like", Input=x, shape=[2, 3], output_dim_idx=1, value=1.0)
        2: op("reverse", X=x, axis=[1])
        2: [op(kind, X=[x[:, :, 0], x[:, :, 1]], start_index=1, length=2) for kind in ("partial_sum", "partial_concat")]
        """,
    ),
    "indexing": Case(
        {"x": ("n", 4, 5), "i": (("n", 4, 5), whole(0, 4)), "t": ((4, 2, 3), whole(0, 3))},
        """
        P.gather(x, i[0, 0], 1), P.gather(x, i[0, :, :1], 2), P.gather(x, i[0, 0, 0], 1), x[:, i[0, 0]]
        P.index_select(x, i[0, 0], 2), P.gather_nd(x[0], i[:, :, :2]), P.take_along_axis(x, i, 1)
        P.index_sample(x[0], i[0]), x[0][i[0, 0], i[0, 1]], x[x > 0], P.nonzero(x > 0), P.masked_select(x, x < 0)
        F.embedding(i, w(4, 3)), F.embedding(i, w(4, 3), padding_idx=1), F.one_hot(i, 4)
        P.scatter(x[0], c([2, 0]), x[0, :2] * 2), P.scatter(x[0], c([1, 1, 0]), x[0, :3], overwrite=False)
        P.scatter_nd_add(x[0], i[0, :, :1], x[0]), P.index_add(x, i[0, 0], 2, x)
        P.put_along_axis(x[0], i[0, :1], x[0, :1] + 9, 0), [P.put_along_axis(x[0], i[0], x[0], 1, how) for how in ("add", "mul")]
        3: P.put_along_axis(x[0], i[0], x[0], 1, "amax", include_self=False)
        P.index_put(x, (c([0, 0]), c([1, -1])), w(5)), P.index_put(x[0], (i[0, 0],), w(5), True)
        put(x, x > 0, 0.0), put(x, S[:, c([0, 2])], 3.0)
        P.repeat_interleave(x, 2, 1), P.repeat_interleave(x, i[0, 0], 2), P.multiplex([x[0], -x[0]], (i[0, :, :1] % 2).astype("int32"))
        F.gather_tree(t * 7 % 5, t), P.topk(x.sum(), 1)
        [P.text.viterbi_decode(x, w(5, 5), i[:, 0, 0] + 1, has_ends) for has_ends in (True, False)]
        x.sum(), x.sum(1), x.mean([0, -1], keepdim=True), x.prod(2), x.max(), x.min(1), x.amax(1), x.amin([1, 2])
        (x > 0).sum(1), i.astype("int32").sum(), (x > 1).any(1), (x > -1).all(), x.logsumexp([1]), x.sum().sum()
        x.var(1), x.std([1, 2], unbiased=False), P.nansum(x.log(), 1), P.dist(x, -x, 3), F.normalize(x, axis=2)
        [P.linalg.norm(x, p, 1) for p in (0, 1, 2, 3, np.inf, -np.inf)], P.linalg.norm(x), P.linalg.norm(x, "fro", [1, 2])
        x.cumsum(1), x.cumsum(), i.cumsum(-1), x.cumprod(2), x.logcumsumexp(1), P.cummax(i, 2), P.cummin(x, 1)
        x.argmax(1), x.argmin(), x.argmax(-1, keepdim=True, dtype="int32"), x.topk(2), x.topk(3, 1, largest=False)
        x.argsort(1), x.sort(descending=True), x.kthvalue(2, 1), P.unique(i, True, True, True)
        P.searchsorted(x.sort(), -x), P.bucketize(x, x[0, 0].sort(), right=True), P.bincount(i[0, 0]), P.bincount(i[0, 0], x[0, 0], 6)
        P.searchsorted(x.sort(), F.relu(x).log()), P.bincount(i[0, 0], i[0, 1]), (x > 1).sum(1, "bool")
        3: P.unique_consecutive(i // 2, True, True), P.unique_consecutive((x[:, :, :1] > 0).astype("int32"), True, True, 1, "int32")
        2: op("top_k", X=x, k=2, to="Out Indices"), op("lookup_table", W=w(4, 3), Ids=i[0, :, :1])
        2: op("norm", X=x, axis=1, to="Out Norm")[0], op("clip_by_norm", X=x, max_norm=1.0), op("mean", X=x)
        """,
    ),
    "products": Case(
        {"x": ("n", 3, 3), "y": (3, 4)},
        """
        x @ y, P.matmul(y, x, True, True), x @ y[:, 0], P.matmul(y[:, 0], y, True), P.bmm(x, x), P.mv(y, y[0])
        F.linear(x, w(3, 2), w(2)), P.addmm(w(4), x[0], y, 0.5, 2.0), P.dot(y, y), P.dot(y[0], y[1]), P.outer(y[0], y[1])
        P.einsum("bij,jk->bki", x, y), F.bilinear(x[0], y, w(2, 3, 4), w(1, 2)), P.kron(x, y), P.cross(x, x * x, 2)
        P.inverse(x + 4 * P.eye(3)), P.linalg.det(x), P.linalg.matrix_power(x[0], 3), P.tril(x), P.triu(y, 1)
        P.diagonal(x, 1, 1, 2), P.trace(y, -1), P.trace(y, 1, 1, 0), P.diag(y, 1), P.diag(y[0], -1, 2), P.diag_embed(x, 1, 0, 2)
        P.fft.rfft(y).real(), P.as_real(P.fft.fft2(P.complex(x, x * x), norm="ortho")), P.fft.irfft(P.fft.rfft(y) * 2)
        P.fft.ifft(P.as_complex(y.reshape([3, 2, 2])).conj(), norm="forward").imag(), P.signal.frame(y.flatten(), 4, 3)
        P.fft.rfft(y).abs(), P.signal.overlap_add(x, 2), P.signal.overlap_add(y, 3, 0), N.SpectralNorm([3, 4], 1, 2)(y)
        2: op("data_norm", X=y, BatchSize=w(4).abs(), BatchSum=w(4), BatchSquareSum=w(4).abs(), to="Y Means Scales")[0]
        2: op("matmul", X=x, Y=x, transpose_Y=True, alpha=0.5), op("mul", X=x, Y=w(9, 2))
        2: op("fc", Input=x, W=w(3, 2), Bias=w(2), in_num_col_dims=2, activation_type="relu")
        """,
    ),
    "windows": Case(
        {"x": ("n", 4, "h", "w"), "s": (1, 4, 5, 7), "v": ("n", 2, 4, 5, 4)},
        """
        F.conv2d(x, w(6, 2, 3, 2), w(6), 2, [1, 0, 2, 1], groups=2), F.conv2d(x, w(4, 1, 3, 3), padding=2, dilation=2, groups=4)
        F.conv2d(x, w(2, 4, 3, 3), stride=2, padding="SAME"), F.conv2d(x, w(2, 4, 2, 2), padding="VALID")
        F.conv2d(x, w(2, 4, 3, 3), padding="SAME", dilation=2), F.conv2d(last(x), w(2, 4, 3, 3), w(2), data_format="NHWC")
        F.conv1d(x[:, :, 0], w(2, 4, 3), padding=1), F.conv3d(v, w(3, 2, 2, 3, 1), padding=[0, 1, 1])
        F.conv2d_transpose(x, w(4, 3, 3, 3), w(6), 2, 1, 1, groups=2), F.conv2d_transpose(s, w(4, 2, 3, 3), stride=2, output_size=[12, 15])
        F.conv2d_transpose(s, w(4, 2, 3, 4), stride=2, padding="SAME"), F.conv3d_transpose(v, w(2, 1, 2, 2, 2), stride=2)
        F.conv2d_transpose(last(x), w(4, 1, 2, 2), stride=2, data_format="NHWC"), F.conv1d_transpose(x[:, :, 0], w(4, 2, 3), dilation=2)
        V.deform_conv2d(s, w(1, 16, 4, 6), w(2, 4, 2, 2), deformable_groups=2, mask=w(1, 8, 4, 6)), V.deform_conv2d(s, w(1, 8, 3, 4), w(2, 2, 2, 2), None, 2, 1, groups=2)
        F.unfold(x, [2, 3], 2, [1, 0, 0, 2]), F.fold(F.unfold(s, 2, 1, 1), [5, 7], 2, 1, 1)
        F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 2, 2, ceil_mode=True), F.max_pool2d(x, 3, 2, "SAME"), F.max_pool1d(x[:, :, 0], 2)
        F.avg_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1, exclusive=False), F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False), F.avg_pool2d(x, 3, 1, [0, 1, 2, 1], exclusive=False)
        F.avg_pool2d(s, 2, 2, "SAME", exclusive=False), F.avg_pool2d(s, [6, 2]), F.avg_pool2d(last(x), 2, data_format="NHWC")
        F.avg_pool3d(v, 2), F.max_pool3d(v, 2, 1), F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, [3, 2]), F.adaptive_avg_pool3d(v, 2)
        F.adaptive_max_pool2d(x, 2, True), F.max_pool2d(x, 2, return_mask=True), F.max_unpool2d(*F.max_pool2d(s, 2, return_mask=True), 2, output_size=[5, 7])
        F.max_pool2d(x, 7, 3), F.avg_pool2d(x, [8, 6], [4, 2]), F.avg_pool2d(x, 8, 3, ceil_mode=True, exclusive=False)
        F.max_pool2d(s, [6, 2], return_mask=True), F.max_pool2d(s, [7, 2], 2, ceil_mode=True), F.unfold(s, [6, 2], 2)
        3: F.lp_pool2d(x, 2.0, 2), F.lp_pool2d(x, np.inf, 2)
        2: op("pool2d", X=x, ksize=[2, 2], pooling_type="max", global_pooling=True)
        F.batch_norm(x, w(4), w(4).abs(), w(4), w(4)), F.batch_norm(last(x), w(4), w(4).abs(), w(4), w(4), data_format="NHWC")
        F.batch_norm(x[:, :, 0, 0], w(4), w(4).abs(), w(4), w(4)), F.instance_norm(x), F.instance_norm(x, weight=w(4), bias=w(4))
        N.GroupNorm(2, 4)(x), N.GroupNorm(2, 4, weight_attr=False, data_format="NHWC")(last(x)), F.local_response_norm(s, 3)
        F.layer_norm(s, [5, 7], w(35), w(35)), F.layer_norm(last(x), 4), F.layer_norm(last(x), 4, None, w(4))
        2: op("lrn", X=x, n=3, alpha=0.1, to="Out MidOut")[0], op("affine_channel", X=x, Scale=w(4), Bias=w(4), data_layout="NCHW")
        2: op("affine_channel", X=s, Scale=w(7), Bias=w(7))
        """,
    ),
    "images": Case(
        {"x": ("n", 4, "h", "w"), "s": (2, 4, 4, 6), "i": ((2,), whole(3, 12, "int32"))},
        """
        [F.interpolate(x, [7, 11], mode=mode) for mode in ("nearest", "bilinear", "bicubic")]
        [F.interpolate(x, scale_factor=[1.7, 0.6], mode=mode) for mode in ("nearest", "bilinear", "bicubic")]
        [F.interpolate(x, scale_factor=1.5, mode=mode, align_corners=True) for mode in ("bilinear", "bicubic")]
        F.interpolate(x, scale_factor=2), F.interpolate(x, i), F.interpolate(x, [i[0], 4], mode="bilinear", align_mode=1)
        F.interpolate(x, [1, 3], mode="bilinear"), F.interpolate(s, [8, 3]), F.interpolate(s, [4, 6], mode="bilinear")
        F.interpolate(last(x), scale_factor=2, mode="bilinear", data_format="NHWC")
        [F.interpolate(x, scale_factor=1.12, mode=mode) for mode in ("nearest", "bilinear", "bicubic")]
        F.interpolate(x, scale_factor=0.3, mode="bicubic"), F.interpolate(s, [1, 4], mode="bicubic")
        F.interpolate(x[:, :, 0], [9], mode="linear", data_format="NCW")
        F.interpolate(x[:, None], [3, 4, 7], mode="trilinear", data_format="NCDHW")
        F.interpolate(s[:, :, 0], scale_factor=[0.3], mode="linear", data_format="NCW"), F.interpolate(x[:, None], [1, 1, 3], mode="trilinear", data_format="NCDHW")
        [F.interpolate(x[:1, :1].tile([5, 10]), scale_factor=[2.1, 2.3], mode=mode) for mode in ("nearest", "bilinear")]
        F.interpolate(s[:1, :1].tile([25, 5]), scale_factor=[1.15, 0.1], mode="bilinear", align_corners=True)
        2: [op(f"{mode}_interp_v2", X=x, OutSize=i, scale=[2.0, 2.0], align_corners=False, interp_method=mode) for mode in ("nearest", "bilinear")]
        3: [F.interpolate(x, [4, n], mode=mode, antialias=True, align_corners=n != 3) for n in (1, 3, 11) for mode in ("bilinear", "bicubic")]
        3: [F.interpolate(x, scale_factor=[1.05, 0.45], mode=mode, antialias=True) for mode in ("bilinear", "bicubic")]
        2: op("nearest_interp", X=x, out_h=7, out_w=4, interp_method="nearest")
        2: op("bilinear_interp", X=x, scale=1.7, align_corners=False, align_mode=0)
        [F.grid_sample(s, w(2, 3, 5, 2), "bilinear", outside, False) for outside in ("zeros", "border", "reflection")]
        F.grid_sample(s, w(2, 3, 5, 2), "nearest"), F.affine_grid(w(2, 2, 3), [2, 1, 3, 4]), F.affine_grid(w(2, 2, 3), P.shape(s), False)
        [F.grid_sample(s, (s[:, :, :, :2] * 4).floor() / 4, "nearest", outside, False) for outside in ("zeros", "border", "reflection")]
        F.grid_sample(s, s[:, :, :, :2].floor(), "nearest")
        F.pixel_shuffle(x, 2), F.pixel_unshuffle(s, 2), F.pixel_shuffle(last(x), 2, "NHWC"), F.channel_shuffle(x, 2), F.temporal_shift(s, 2)
        2: op("shuffle_channel", X=x, group=2)
        """,
    ),
    "recurrent": Case(
        {"x": ("n", "k", 3), "lengths": (("n",), whole(1, 7))},
        """
        frozen(N.LSTM(3, 4, 2, "bidirect"))(x), frozen(N.GRU(3, 2))(x), frozen(N.SimpleRNN(3, 2, activation="relu"))(x)
        frozen(N.GRU(3, 2, 1, "bidirect"))(x, None, lengths), frozen(N.SimpleRNN(3, 2, time_major=True))(x)
        frozen(N.LSTM(3, 2))(x, (x[None, :, 0, :2], x[None, :, 1, :2]), lengths)
        frozen(N.MultiHeadAttention(3, 1))(x)
        2: N.RNN(N.GRUCell(3, 2))(x), N.RNN(N.LSTMCell(3, 2), is_reverse=True)(x)
        """,
    ),
    "boxes": Case(
        {
            "x": ("n", 14, "h", "w"),
            "image": (("n", 2), whole(50, 90, "int32")),
            "priors": ((5, 4), boxes(20)),
            "found": (("k", 4), boxes(20)),
        },
        """
        V.yolo_box(x, image, [4, 6, 9, 5], 2, 0.4, 8), V.yolo_box(x, image, [4, 6, 9, 5], 1, 0.3, 8, False, None, 1.1, True, 0.4)
        V.prior_box(x, x.tile([3, 4]), [2.0, 4.0], [3.0, 9.0], [2.0, 1.0], flip=True, clip=True)
        V.prior_box(x, x.tile([3, 4]), [2.0], [5.0], [3.0], steps=[4.0, 3.0], min_max_aspect_ratios_order=True)
        V.box_coder(priors, [0.1, 0.1, 0.2, 0.2], found), V.box_coder(priors, priors + 1, found, box_normalized=False)
        V.box_coder(priors, priors / 20, w(3, 5, 4), "decode_center_size"), V.box_coder(priors, [0.1, 0.1, 0.2, 0.2], w(5, 2, 4), "decode_center_size", False, 1)
        2: op("anchor_generator", Input=x, anchor_sizes=[32.0, 64.0], aspect_ratios=[0.5, 2.0], variances=[1.0] * 4, to="Anchors Variances")
        2: op("density_prior_box", Input=x, Image=x.tile([7, 5]), densities=[2, 1], fixed_sizes=[4.0, 8.0], fixed_ratios=[1.0, 2.0], variances=[0.1] * 4, flatten_to_2d=True, to="Boxes Variances")
        """,
    ),
    "detections": Case(
        {
            "found": (("n", "k", 4), boxes(30)),
            "scores": (("n", 3, "k"), uniform(0, 1)),
            "regions": ((9, 4), boxes(30)),
            "counts": (("n",), shares_of(9)),
            "x": ("n", 8, 8, 8),
        },
        """
        multiclass_nms(found, scores, None, 0.3, 5, 6, 0.3, True, 0), multiclass_nms(found, scores, None, 0.1, -1, -1, 0.4, False, -1)
        multiclass_nms(found, scores, None, 2.0, 5, 6, 0.3, True, 0), multiclass_nms((found / 14).floor(), scores, None, 0.1, -1, -1, 0.3, True, -1)
        multiclass_nms(P.stack([regions, regions + 1], 1), F.sigmoid(w(9, 2)), counts, 0.2, -1, 4, 0.3, False, -1)
        2: [op("multiclass_nms", BBoxes=found, Scores=scores, score_threshold=least, nms_top_k=9, keep_top_k=4) for least in (0.2, 2.0)]
        V.matrix_nms(found, scores, 0.2, 0.3, 6, 8, return_index=True), V.matrix_nms(found, scores, 0.1, 0.2, -1, -1, True, 2.0, -1, False)
        V.nms(regions, 0.3)
        V.roi_align(x, regions, counts, 2, 0.25), V.roi_align(x, regions, counts, (2, 3), 0.25, 2, False)
        V.roi_pool(x, regions, counts, 2, 0.25)
        3: V.psroi_pool(x, regions, counts, 2, 0.25)
        V.distribute_fpn_proposals(regions, 2, 4, 3, 10, rois_num=counts), V.distribute_fpn_proposals(regions, 2, 3, 3, 12, True, counts)
        [propose(x, regions, *given) for given in ((12, 5, 0.5, 2.0, False), (20, 30, 0.7, 6.0, True), (9, 4, 0.5, 99.0, False))]
        2: op("generate_proposals", Scores=x[:, :1, :3, :3], BboxDeltas=x[:, 4:, :3, :3] / 4, ImInfo=x[:, 0, 0, :3] * 0 + c([28.0, 25.0, 2.0]), Anchors=regions.reshape([3, 3, 1, 4]), Variances=P.ones([3, 3, 1, 4]), pre_nms_topN=8, post_nms_topN=5, nms_thresh=0.5, min_size=4.0, eta=1.0, to="RpnRois RpnRoiProbs")
        2: op("collect_fpn_proposals", MultiLevelRois=[regions, regions + 1], MultiLevelScores=[w(9, 1), w(9, 1)], MultiLevelRoIsNum=[counts, counts], post_nms_topN=7, to="FpnRois RoisNum")
        """,
    ),
    "quantised": Case(
        {"x": ("n", 3, 4, 4)},
        """
        2: F.conv2d(linear("de", linear("", x, c([2.1]), -1), c([2.1]), -1), linear("de", codes(2, 3, 2, 2), c([0.5, 0.9]), 0))
        2: linear("", x, c([1.1, 2.3, 0.7]), 1), linear("", x, c([1.3]), -1, 4, 1), linear("de", x, c([1.0, 2.0, 3.0]), 1)
        2: [op(f"fake_{kind}_abs_max", X=x, to="Out OutScale") for kind in ("quantize", "quantize_dequantize")]
        2: F.conv2d(op("fake_quantize_dequantize_moving_average_abs_max", X=x, InScale=c([1.7]), is_test=True, to="Out OutScale")[0], linear("de", codes(2, 3, 2, 2), c([0.5, 0.9]), 0))
        3: P._C_ops.fake_quantize_dequantize_abs_max(x, 8, 0)
        2: op("fake_channel_wise_quantize_dequantize_abs_max", X=w(3, 4), quant_axis=1, bit_length=4, to="Out OutScale")
        2: [op(f"fake_{kind}_abs_max", X=x, InScale=c([1.7]), is_test=True, to="Out OutScale")[0] for kind in ("quantize_range", "quantize_moving_average", "quantize_dequantize_moving_average")]
        2: op("fake_dequantize_max_abs", X=x, Scale=c([2.0]), max_range=127.0), op("moving_average_abs_max_scale", X=x, is_test=True, to="Out OutScale")[0]
        2: op("fake_channel_wise_dequantize_max_abs", X=x, Scales=[c([1.0, 2.0, 3.0]), c([2.0])], quant_bits=[8, 8])
        2: op("fake_channel_wise_dequantize_max_abs", X=codes(2, 3), Scales=[c([1.0, 2.0])])
        """,
    ),
}

SCRIPTS = (
    "branches",
    "nested_loops",
    "set_in_a_loop",
    "set_for_the_next_trip",
    "growing",
    "appending",
    "indexed_array",
    "array_with_a_gap",
    "overwriting",
)
ONLY_IN_PADDLE_2 = ("set_for_the_next_trip",)  # Paddle 3 cannot export a sum with None


def feeds_of(name):
    rng, runs = np.random.default_rng(0), []
    if name in SCRIPTS:
        trials = (2, 1, 3), (1, -1, 0), (3, -1, 6)
        return [
            {"x": np.float32(rng.normal(mean, 0.5, (n, 3))), "count": np.array(count)}
            for n, mean, count in trials
        ]
    for sizes in SIZES:
        runs.append({})
        for key, (shape, draw) in specs_of(CASES[name]).items():
            runs[-1][key] = draw(rng, tuple(sizes.get(dim, dim) for dim in shape))
    return runs


def specs_of(case):
    def normal(rng, shape):
        return rng.normal(size=shape).astype("float32")

    return {k: spec if callable(spec[-1]) else (spec, normal) for k, spec in case.inputs.items()}
