"""The output names of each op. A NodeDef does not list them, but function bodies use them."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.protobuf import Message

_COUNT_LIMIT = 1 << 16
_SPARSE = "output_indices output_values output_shape"
_NORMALISED = "y batch_mean batch_variance reserve_space_1 reserve_space_2"

# `name*attribute` is a list output. Its length is that attribute's value, or its length if a list.
_OUTPUTS_BY_OPS = {
    "NoOp Assert PrintV2 ControlTrigger DisableCopyOnRead": "",
    "AssignVariableOp AssignAddVariableOp AssignSubVariableOp": "",
    "TensorArrayCloseV2 TensorArrayCloseV3": "",
    "If StatelessIf Case StatelessCase PartitionedCall StatefulPartitionedCall": "output*Tout",
    "While StatelessWhile IdentityN": "output*T",
    "Switch RefSwitch": "output_false output_true",
    "_SwitchN": "outputs*num_outs",
    "Merge RefMerge": "output value_index",
    "IteratorGetNext IteratorGetNextSync": "components*output_types",
    "QueueDequeue QueueDequeueMany QueueDequeueUpTo": "components*component_types",
    "QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2": "components*component_types",
    "RestoreV2": "tensors*dtypes",
    "TensorArrayV3": "handle flow",
    "TensorArrayConcatV3": "value lengths",
    "TensorListConcat TensorListConcatV2": "tensor lengths",
    "TensorListPopBack": "output_handle tensor",
    "Split SplitV": "output*num_split",
    "Unpack": "output*num",
    "ShapeN": "output*N",
    "ConcatOffset": "offset*N",
    "DynamicPartition": "outputs*num_partitions",
    "BroadcastGradientArgs": "r0 r1",
    "TopK TopKV2 ApproxTopK": "values indices",
    "Unique UniqueV2": "y idx",
    "UniqueWithCounts UniqueWithCountsV2": "y idx count",
    "ListDiff": "out idx",
    "FusedBatchNorm FusedBatchNormV2": _NORMALISED,
    "FusedBatchNormV3": f"{_NORMALISED} reserve_space_3",
    "MaxPoolWithArgmax": "output argmax",
    "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": "loss backprop",
    "BlockLSTM BlockLSTMV2 LSTMBlockCell": "i cs f o ci co h",
    "GRUBlockCell": "r u c h",
    "CTCLoss CTCLossV2": "loss gradient",
    "CTCGreedyDecoder": "decoded_indices decoded_values decoded_shape log_probability",
    "CTCBeamSearchDecoder": """
        decoded_indices*top_paths decoded_values*top_paths decoded_shape*top_paths
        log_probability""",
    "NonMaxSuppressionV4": "selected_indices valid_outputs",
    "NonMaxSuppressionV5": "selected_indices selected_scores valid_outputs",
    "CombinedNonMaxSuppression": "nmsed_boxes nmsed_scores nmsed_classes valid_detections",
    "SparseFillEmptyRows": "output_indices output_values empty_row_indicator reverse_index_map",
    "SparseReshape": "output_indices output_shape",
    "SparseReorder": "output_indices output_values",
    "SparseConcat SparseSlice": _SPARSE,
    "RaggedRange": "rt_nested_splits rt_dense_values",
    "RaggedTensorToSparse": "sparse_indices sparse_values sparse_dense_shape",
    "QuantizeV2": "output output_min output_max",
    "StatelessRandomGetKeyCounter": "key counter",
    "Svd": "s u v",
    "Qr": "q r",
}
OUTPUTS = {op: text.split() for ops, text in _OUTPUTS_BY_OPS.items() for op in ops.split()}
"""Any other supported op has one output. A test compares this with TensorFlow's OpDefs."""


def output_counts(kind: str, attributes: Mapping[str, Message]) -> dict[str, int] | None:
    """The number of tensors in each named output of a node, or None if its op is not listed."""
    if kind not in OUTPUTS:
        return None
    ports = (port.partition("*") for port in OUTPUTS[kind])
    return {name: _count(attributes, counter) if counter else 1 for name, _, counter in ports}


def _count(attributes: Mapping[str, Message], name: str) -> int:
    if name not in attributes:
        raise InvalidModel(f"the attribute {name!r} is missing")
    return checked_count(attributes[name].i or len(attributes[name].list.type))


def checked_count(count: int) -> int:
    if count > _COUNT_LIMIT:
        raise Unsupported(f"a node has {count} outputs; the limit is {_COUNT_LIMIT}")
    return count
