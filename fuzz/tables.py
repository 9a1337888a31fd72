"""Writing the index of a checkpoint, with the right checksums around any content."""

import google_crc32c

from graphwright.formats.io.protobuf import varint
from graphwright.formats.tensorflow import bundle


def block_of(entries):
    """An entry is how much of the last key it shares, the rest of its key, and its value."""
    packed = (varint(s) + varint(len(k)) + varint(len(v)) + k + v for s, k, v in entries)
    return b"".join(packed) + bytes([0, 0, 0, 0, 1, 0, 0, 0])  # one restart, at offset 0


def table_around(block):
    def sealed(content):
        checksum = bundle._masked(google_crc32c.value(content + b"\0"))
        return content + b"\0" + checksum.to_bytes(4, "little")

    index = block_of([(0, b"~", varint(0) + varint(len(block)))])
    footer = b"\0\0" + varint(len(block) + 5) + varint(len(index))
    return sealed(block) + sealed(index) + footer.ljust(40, b"\0") + bundle._MAGIC
