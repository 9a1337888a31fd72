"""Our own account of TensorFlow's messages and ops, against TensorFlow's."""

from tensorflow.core.framework import types_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2, trackable_object_graph_pb2
from tensorflow.python.framework import op_def_registry

from graphwright.formats.io.protobuf import SPAN_FIELD
from graphwright.formats.tensorflow.node import OPERATORS
from graphwright.formats.tensorflow.ports import OUTPUTS
from graphwright.formats.tensorflow.schema import MESSAGES, SCHEMA, TYPE_CODES

ROOTS = (
    saved_model_pb2.SavedModel,
    tensor_bundle_pb2.BundleHeaderProto,
    tensor_bundle_pb2.BundleEntryProto,
    trackable_object_graph_pb2.TrackableObjectGraph,
)


def test_every_field_is_as_published():
    pairs = [(SCHEMA[root.DESCRIPTOR.name].DESCRIPTOR, root.DESCRIPTOR) for root in ROOTS]
    for ours, theirs in pairs:
        for field in (field for field in ours.fields if field.number != SPAN_FIELD):
            published = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (published.number, published.is_repeated)
            assert field.type == published.type or (
                field.type == field.TYPE_INT32 and published.enum_type
            )
            if field.message_type and (field.message_type, published.message_type) not in pairs:
                pairs.append((field.message_type, published.message_type))
    assert {ours.name for ours, _ in pairs} == set(MESSAGES)


def test_type_codes_are_as_published():
    assert dict(types_pb2.DataType.items()) == TYPE_CODES


def test_outputs_are_as_published():
    wrong = {}
    for definition in filter(None, map(op_def_registry.get, {*OPERATORS.complete(), *OUTPUTS})):
        ports = [
            "*".join(filter(None, (port.name, port.number_attr, port.type_list_attr)))
            for port in definition.output_arg
        ]
        is_single = len(ports) == 1 and "*" not in ports[0]
        if OUTPUTS.get(definition.name, ports if is_single else None) != ports:
            wrong[definition.name] = ports
    assert not wrong
