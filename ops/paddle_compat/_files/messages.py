"""The protobuf messages of Paddle's files, as far as we read them. They need no protoc."""

import functools
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from paddle_compat._files import FormatError

Message = Any  # its class is made at run time, so its fields are unknown to the type checker


class _Field(NamedTuple):
    number: int
    type: str  # one of protobuf's, or a message below
    is_repeated: bool = False


# Repeated messages are kept as bytes and parsed one at a time. Parsed all at once, they could take
# hundreds of bytes of memory for every two bytes of the file.
_SCHEMA = {
    "Program": {"blocks": _Field(1, "bytes", is_repeated=True), "version": _Field(4, "Version")},
    "Version": {"number": _Field(1, "int64")},
    "Block": {
        "variables": _Field(3, "bytes", is_repeated=True),
        "operations": _Field(4, "bytes", is_repeated=True),
    },
    "Var": {
        "name": _Field(1, "bytes"),
        "type": _Field(2, "Type"),
        "persistable": _Field(3, "bool"),
    },
    "Type": {"kind": _Field(1, "int32"), "dense": _Field(3, "Dense"), "array": _Field(4, "Dense")},
    "Dense": {"tensor": _Field(1, "Tensor"), "lod_level": _Field(2, "int32")},
    "Tensor": {"dtype": _Field(1, "int32"), "dims": _Field(2, "int64", is_repeated=True)},
    "Op": {
        "inputs": _Field(1, "bytes", is_repeated=True),
        "outputs": _Field(2, "bytes", is_repeated=True),
        "type": _Field(3, "bytes"),
        "attributes": _Field(4, "bytes", is_repeated=True),
    },
    "Slot": {"name": _Field(1, "bytes"), "variables": _Field(2, "bytes", is_repeated=True)},
    "Attribute": {
        "name": _Field(1, "bytes"),
        "kind": _Field(2, "int32"),
        "int": _Field(3, "int32"),
        "float": _Field(4, "float"),
        "string": _Field(5, "bytes"),
        "ints": _Field(6, "int32", is_repeated=True),
        "floats": _Field(7, "float", is_repeated=True),
        "strings": _Field(8, "bytes", is_repeated=True),
        "bool": _Field(10, "bool"),
        "bools": _Field(11, "bool", is_repeated=True),
        "block": _Field(12, "int32"),
        "long": _Field(13, "int64"),
        "blocks": _Field(14, "int32", is_repeated=True),
        "longs": _Field(15, "int64", is_repeated=True),
        "doubles": _Field(16, "double", is_repeated=True),
        "variable": _Field(17, "bytes"),
        "variables": _Field(18, "bytes", is_repeated=True),
        "double": _Field(19, "double"),
        "scalar": _Field(20, "bytes"),
        "scalars": _Field(21, "bytes", is_repeated=True),
    },
    "Scalar": {
        "kind": _Field(1, "int32"),
        "bool": _Field(2, "bool"),
        "long": _Field(3, "int64"),
        "double": _Field(4, "double"),
        "complex": _Field(5, "Complex"),
    },
    "Complex": {"real": _Field(1, "double"), "imaginary": _Field(2, "double")},
}


@functools.cache
def _classes() -> dict[str, type[Message]]:
    file = descriptor_pb2.FileDescriptorProto(name="paddle_compat.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind, is_repeated) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if is_repeated else field.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    # A pool of our own, so that nothing clashes with a Paddle in the same process.
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


def parse(message: str, data: bytes) -> Message:
    try:
        return _classes()[message].FromString(data)
    except DecodeError:
        raise FormatError("it is cut short or damaged, or is no file of a saved model") from None
