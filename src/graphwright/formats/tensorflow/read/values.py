"""Constants, variables, assignments, and identity and no-op nodes."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.operations import IS_STATE, VARIABLES, WRITTEN
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder


@reads("Const", "HostConst")
def constant(b: Builder, node: TfNode) -> Tensor:
    node.ignore("dtype")
    return b.constant(node.tensor("value"))


@reads(*VARIABLES)
def variable(b: Builder, node: TfNode) -> Tensor:
    """A constant, or a ReadValue for state. The value also serves as the resource handle."""
    node.ignore("container", "debug_name", "allowed_devices")
    weight = node.context.variables.weight(node.operation.name, node.string("shared_name", ""))
    dtype, shape = node.dtype("dtype"), node.shape("shape") or (-1,) * len(weight.shape)
    sizes_fit = all(size in (-1, own) for size, own in zip(shape, weight.shape, strict=False))
    if dtype is not weight.dtype or len(shape) != len(weight.shape) or not sizes_fit:
        raise InvalidModel(
            f"it is {dtype}{list(shape)}, but the checkpoint has {weight}",
            "The checkpoint may belong to another model.",
        )
    if not node.has(IS_STATE):
        return b.constant(weight)
    from graphwright.ops.state import ReadValue

    sizes = tuple(None if size < 0 else size for size in shape)
    return b(ReadValue(node.operation.name, dtype, sizes), b.constant(weight))


@reads("Assign", "AssignAdd", "AssignSub")
@reads("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
def assign(b: Builder, node: TfNode, value: Tensor, change: Tensor | None = None) -> Tensor:
    """Outputs the variable's new value. After `thread_variables`, that is an overwrite's input."""
    from graphwright.ops.state import Assign

    node.ignore("dtype", "use_locking", "validate_shape")
    if change is not None:
        value = b.add(value, change) if "Add" in node.op_type else b.sub(value, change)
    if state := node.operation.payload[WRITTEN]:
        b(Assign(state), value)
    return value


@reads("Identity", "RefIdentity", "StopGradient", "Snapshot", "DeepCopy", "GuaranteeConst")
@reads("ReadVariableOp", "PlaceholderWithDefault", "LoopCond", "DebugGradientIdentity")
@reads("PreventGradient", "CheckNumerics", "CheckNumericsV2", "EnsureShape", "Print")
def identity(b: Builder, node: TfNode, x: Tensor, *printed: Tensor) -> Tensor:
    node.ignore("dtype", "shape", "message", "first_n", "summarize")
    return x


@reads("NoOp", "Assert", "PrintV2", "ControlTrigger", "DisableCopyOnRead")
def nothing(b: Builder, node: TfNode, *inputs: Tensor) -> Sequence[Tensor]:
    node.ignore("summarize", "output_stream", "end")
    return ()
