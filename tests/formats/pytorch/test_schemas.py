"""What the reader assumes of torch's ops, held against torch's own schemas."""

from functools import cache
from inspect import Parameter, signature
from itertools import product

import torch
from torch._export.serde import schema, serialize

from graphwright.formats.pytorch import effects, parse
from graphwright.formats.pytorch.binding import parameter_key
from graphwright.formats.pytorch.node import OPERATORS
from graphwright.formats.pytorch.operands import promote_types
from graphwright.formats.pytorch.program import Call, Meta, Ref
from graphwright.graph import DType, Origin


@cache
def kernels():
    """The name, the overload and the op of everything that the dispatcher has in `aten`."""
    found = []
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = full_name.partition("::")
        name, _, overload = rest.partition(".")
        if namespace == "aten" and "Dimname" not in overload:
            overload = overload or "default"
            found.append((name, overload, getattr(getattr(torch.ops.aten, name), overload)))
    return found


def reader_of(name, overload):
    return OPERATORS.get(f"{name}.{overload}") or OPERATORS.get(name)


def test_all_of_core_aten_is_read():
    core = [(name, overload, op) for name, overload, op in kernels() if torch.Tag.core in op.tags]
    missing = {name for name, overload, _ in core if not reader_of(name.rstrip("_"), overload)}
    assert len(core) > 150
    # Tracing answers this question about strides itself.
    assert {name for name in missing if "backward" not in name} == {"sym_is_contiguous"}


def test_the_readers_have_the_schemas_defaults():
    """The file leaves out an argument that has its default."""
    wrong = []
    for name, overload, op in kernels():
        if (reader := reader_of(name, overload)) is None:
            continue
        own = {parameter_key(p.name): p for p in list(signature(reader).parameters.values())[3:]}
        for argument in filter(lambda a: a.has_default_value(), op._schema.arguments[1:]):
            parameter, wanted = own.get(parameter_key(argument.name)), argument.default_value
            if parameter and not is_same_default(parameter.default, wanted):
                wrong.append(f"{name}.{overload}: {parameter} should default to {wanted}")
    assert not wrong, "\n".join(wrong)


def is_same_default(own, wanted):
    if own is None or own is Parameter.empty:  # with None, the reader tells its overloads apart
        return own is None
    if isinstance(wanted, list):  # one value stands for all axes
        return {*(own if isinstance(own, tuple) else [own])} == {*wanted}
    return own == wanted or wanted is None or (own, wanted) == (0, "valid")


def test_every_view_is_known():
    known = effects.VIEWS | effects.MAYBE_VIEWS
    views = {
        name
        for name, _, op in kernels()
        if any(r.alias_info and not r.alias_info.is_write for r in op._schema.returns)
    }
    special = ("sparse", "nested", "indices", "values", "dual", "coalesce", "_test", "lift_fresh")
    assert not {name for name in views - known if not any(word in name for word in special)}


def test_a_call_is_a_write_where_its_schema_says_so():
    ref, missed = Ref("x", Meta(DType.f32)), set()
    for name, overload, op in kernels():
        arguments, outputs = op._schema.arguments, (ref,) * len(op._schema.returns)
        names = tuple(argument.name for argument in arguments)
        refs = tuple(ref.replace(name=name) for name in names)
        call = Call(Origin("", ""), name, overload, names, refs, outputs)
        call, targets, _ = effects.as_write(call) or (call, [], False)
        if reader := reader_of(call.op, call.overload):
            found = {target.name for target in targets}
            written = {a.name for a in arguments if a.alias_info and a.alias_info.is_write}
            assert found <= written, f"{name}.{overload}"
            unseen = written - found  # a reader that does not take one refuses the call
            if unseen and unseen <= signature(reader).parameters.keys():
                missed.add(call.op)
    # Their readers refuse the training mode, in which alone they write.
    assert missed <= {"rrelu_with_noise", "_native_batch_norm_legit", "_batch_norm_with_update"}


def test_the_element_types():
    for code in set(schema.ScalarType) - {schema.ScalarType.UNKNOWN, schema.ScalarType.COMPLEXHALF}:
        name = str(serialize.deserialize_scalar_type(code)).removeprefix("torch.")
        assert parse.SCALAR_TYPES[code].numpy.name == name
    assert parse.SCALAR_TYPES[schema.ScalarType.COMPLEXHALF] is DType.dynamic
    assert schema.SCHEMA_VERSION[0] == parse.SCHEMA_VERSION


def test_type_promotion():
    types = {
        dtype: serialize.deserialize_scalar_type(code)
        for code, dtype in parse.SCALAR_TYPES.items()
        if code < 28 and dtype is not DType.dynamic
    }
    for a, b in product(types, repeat=2):
        assert types[promote_types(a, b)] == torch.promote_types(types[a], types[b]), (a, b)
