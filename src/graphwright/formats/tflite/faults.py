"""The faults of TFLite's kernels that we do not reproduce, so that the summary can name them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import isinf, prod
from typing import NamedTuple

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.tflite.node import flexbuffer_map
from graphwright.formats.tflite.quantization import value_range
from graphwright.formats.tflite.wiring import Call
from graphwright.graph import DType, Tensor

_LARGEST_SUM = 2**31
_LARGEST_I8, _LARGEST_I16 = 2**7, 2**15  # in magnitude
_SHORT_ROW = 100  # the floor of its exponentials then costs a softmax under 0.5%
_PIXEL = 1024  # an integer resize steps through its input in such fractions of a pixel


class Site(NamedTuple):
    """An imported op. Its tensors are the stored ones, and an input that is left out is None."""

    call: Call
    inputs: Sequence[Tensor | None]
    result: Tensor

    def given(self, place: int) -> Tensor | None:
        return self.inputs[place] if place < len(self.inputs) else None

    def dtype(self, place: int = 0) -> DType:
        return x.dtype if (x := self.given(place)) else DType.dynamic

    def shape(self, place: int = 0) -> Sequence[Dim]:
        return (x.shape or ()) if (x := self.given(place)) else ()

    def scales(self) -> list[float]:
        narrow = (x.levels for x in self.call.inputs if x and x.dtype.bits <= 16)
        return [levels.scale.array().max(initial=0) for levels in narrow if levels]

    def option(self, name: str, default: object = None) -> object:
        return self.call.operator.options.get(name, default)


_Test = Callable[[Site], object]
_FAULTS: dict[str, list[tuple[str, _Test]]] = {}


def faults(site: Site) -> Iterator[str]:
    """What the kernel may get wrong at this op."""
    return (text for text, test in _FAULTS.get(site.call.operator.kind, ()) if test(site))


def _fault(kinds: str, text: str) -> Callable[[_Test], _Test]:
    def register(test: _Test) -> _Test:
        for kind in kinds.split():
            _FAULTS.setdefault(kind, []).append((text, test))
        return test

    return register


def _most(sizes: Iterable[Dim]) -> float:
    """The most elements that a tensor with these sizes may have."""
    return dims.highest(prod(sizes))


@_fault("EXP GELU LOG RSQRT", "interpolates this int16 function in a coarse table")
def _coarse_table(site: Site) -> bool:
    return site.dtype() is DType.i16


@_fault("SOFTMAX", "gives each entry of an int16 softmax at least about e⁻¹⁰ of the largest")
def _softmax_floor(site: Site) -> bool:
    return site.dtype() is DType.i16 and _most(site.shape()[-1:]) > _SHORT_ROW


def _most_terms(site: Site) -> float:
    """The most values that a reduction may combine into one."""
    total, results = prod(site.shape()), prod(site.result.shape or ())
    count = 0 if results == 0 else dims.exact_quotient(total, results)
    return dims.highest(total if count is None else count)


@_fault("MEAN SUM", "may overflow as it adds over 65,536 int16 values")
def _long_sum(site: Site) -> bool:
    return site.dtype() is DType.i16 and _most_terms(site) * _LARGEST_I16 > _LARGEST_SUM


@_fault("SUM", "may wrap a quantised total that lies far outside its range")
def _wrapped_total(site: Site) -> bool:
    """An axis with no bound does not count, or every dynamic sum would be named."""
    ends, y = value_range(site.call.inputs[0]), site.call.outputs[0]
    if not ends or not y or not y.levels or isinf(terms := _most_terms(site)):
        return False
    if y.dtype.bits > 16:
        return False  # this kernel ignores the scales
    return bool(terms * max(map(abs, ends)) > _LARGEST_SUM * y.levels.scale.array().max())


@_fault("AVERAGE_POOL_2D", "may overflow as it adds over 65,536 int16 values")
def _large_window(site: Site) -> bool:
    window = (site.call.operator.options.get(f"filter_{side}", 0) for side in ("height", "width"))
    return site.dtype() is DType.i16 and prod(window) * _LARGEST_I16 > _LARGEST_SUM


@_fault("CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", "adds int16 products in 32 bits, which may wrap")
def _narrow_accumulator(site: Site) -> bool:
    bias = 3 if site.call.operator.kind == "TRANSPOSE_CONV" else 2
    is_narrow = site.result.dtype is DType.i16 and site.dtype(bias) is DType.i32
    return is_narrow and _most([*site.shape(1)[1:], _LARGEST_I8, _LARGEST_I16]) > _LARGEST_SUM


@_fault("ADD MUL", "may wrap a quantised result that lies far outside its range")
def _wrapped_result(site: Site) -> bool:
    """The 8-bit kernels narrow a result to 16 bits before they clamp it."""
    y, is_sum = site.call.outputs[0], site.call.operator.kind == "ADD"
    reaches = [max(map(abs, ends)) for ends in map(value_range, site.call.inputs) if ends]
    if not y or not y.levels or not reaches or y.dtype.bits > (8 if is_sum else 16):
        return False
    if not is_sum and y.dtype.bits == 8 and not (y.levels.zero and y.levels.zero.array().any()):
        return False  # this kernel wraps only as it adds the zero point
    steps = (sum(reaches) if is_sum else prod(reaches)) / y.levels.scale.array().max()
    return bool(steps > (_LARGEST_I16 if y.dtype.bits == 8 else _LARGEST_SUM))


@_fault("DIV", "gives an arbitrary value for a quantised quotient of under one step")
def _small_quotient(site: Site) -> bool:
    return bool(site.scales())


@_fault("DIV MEAN MUL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SUM", "needs a scale for these integers")
def _missing_scale(site: Site) -> bool:
    widest = 8 if site.call.operator.kind == "MUL" else 16
    return site.dtype().is_integer and site.dtype().bits <= widest and not site.scales()


@_fault(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    "compares quantised values wrongly if a scale is 1 or more",
)
def _large_scale(site: Site) -> bool:
    is_rescaled = site.dtype().bits == 8 or site.call.operator.kind in ("EQUAL", "NOT_EQUAL")
    return is_rescaled and max(site.scales(), default=0) >= 1


@_fault("RESIZE_BILINEAR", "rounds its step to 1/1024 of a pixel, so that its samples drift")
def _drifting_resize(site: Site) -> bool:
    if site.dtype() not in (DType.i8, DType.i16):
        return False
    harmless = 2 / 2 ** site.dtype().bits  # in pixels: two steps, at the steepest edge
    ends = 1 if site.option("align_corners") else 0
    sizes = zip(site.shape()[1:3], (site.result.shape or ())[1:3], strict=False)
    return any(_drift(old - ends, new - ends) > harmless for old, new in sizes)


def _drift(old: Dim, new: Dim) -> float:
    """How many pixels the last sample may lie from its place."""
    if new == 0 or isinstance(dims.exact_quotient(old * _PIXEL, new), int):
        return 0
    if isinstance(old, int) and isinstance(new, int):
        return abs(round(old * _PIXEL / new) * new / _PIXEL - old)
    return dims.highest(new) / _PIXEL / 2


@_fault("BATCH_MATMUL", "mixes up the rows of a float-by-int8 product with two batch axes above 1")
def _hybrid_batches(site: Site) -> bool:
    batches = (sum(_most([size]) > 1 for size in site.shape(place)[:-2]) for place in (0, 1))
    return site.dtype().is_float and site.dtype(1) is DType.i8 and max(batches) > 1


@_fault("BIDIRECTIONAL_SEQUENCE_LSTM", "is wrong after the first row of merged, batch-first output")
def _merged_rows(site: Site) -> object:
    is_batched = not site.option("time_major", True) and _most(site.shape()[:1]) > 1
    return is_batched and site.option("merge_outputs")


@_fault("BIDIRECTIONAL_SEQUENCE_RNN", "ignores a batch-first second input that has no weights")
def _ignored_input(site: Site) -> object:
    return not site.option("time_major") and site.given(9) and not site.given(10)


@_fault(
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM",
    "does not compute the output from the cell state if there is no activation",
)
def _linear_cell(site: Site) -> bool:
    return not site.option("fused_activation_function") and not site.option("kernel_type")


@_fault("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "selects a box of no area repeatedly")
def _empty_box(site: Site) -> bool:
    return True


@_fault("NON_MAX_SUPPRESSION_V5", "takes boxes out of order once their negative scores decay")
def _rising_scores(site: Site) -> bool:
    floor, sigma = (x.fact.scalar if (x := site.given(place)) else 0 for place in (4, 5))
    return sigma != 0 and (floor is None or floor < 0)


@_fault("TFLite_Detection_PostProcess", "lists a box's classes of equal score in no set order")
def _tied_classes(site: Site) -> object:
    """Only quantised scores are likely to tie."""
    options = flexbuffer_map(site.call.operator.custom_options)
    is_sorted = options["max_classes_per_detection"] != 1 and not options.get("use_regular_nms")
    return is_sorted and site.dtype(1).is_integer


@_fault("STRIDED_SLICE", "does not cut a slice with offsets short at the end of its input")
def _long_slice(site: Site) -> object:
    return site.option("offset")


@_fault("WHILE", "overwrites a loop value before a later result of the body copies it")
def _overwritten_value(site: Site) -> bool:
    body = site.call.bodies[1]
    replaced = set[str]()
    for old, new in zip(body.inputs, body.outputs, strict=True):
        if new in replaced:
            return True
        if new != old:
            replaced.add(old)
    return False
