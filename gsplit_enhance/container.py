"""The file layout of models and accumulators: named arrays behind a JSON header. It holds no code.

gsplit-enhance KIND VERSION\\n
{"arrays": {NAME: [DTYPE, SHAPE], ...}, ...}\\n
the arrays in that order, little-endian and row-major
the CRC-32 of all of the above, as 4 little-endian bytes
"""

import json
import math
import zlib
from typing import IO, Any

import numpy as np

from gsplit_enhance.errors import InputError

FORMAT_VERSION = 2
"""Version 2 adds bytes and half floats. A file that needs neither is written as version 1."""
MAX_FILE_BYTES = 1 << 30
_MAGIC = b"gsplit-enhance"
_VERSION_OF_DTYPE = {"<i4": 1, "<f4": 1, "<f8": 1, "<f2": 2, "|u1": 2}


def write_container(
    stream: IO[bytes], kind: str, header: dict[str, Any], arrays: dict[str, np.ndarray]
) -> None:
    stored = {name: array.astype(array.dtype.newbyteorder("<")) for name, array in arrays.items()}
    layout = {name: [array.dtype.str, array.shape] for name, array in stored.items()}
    version = max(_VERSION_OF_DTYPE[array.dtype.str] for array in stored.values())
    lines = f"{_MAGIC.decode()} {kind} {version}\n{json.dumps({**header, 'arrays': layout})}\n"
    data = lines.encode() + b"".join(array.tobytes() for array in stored.values())
    stream.write(data + zlib.crc32(data).to_bytes(4, "little"))


def read_container(stream: IO[bytes], kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays. Sizes are checked against the bytes present, never trusted."""
    first_line = stream.readline(80)
    words = first_line.split()
    if len(words) != 3 or words[:2] != [_MAGIC, kind.encode()]:
        raise InputError(f"not a gsplit-enhance {kind} file: it begins with {first_line[:40]!r}")
    if words[2] not in [b"%d" % version for version in range(1, FORMAT_VERSION + 1)]:
        raise InputError(
            f"format version {words[2].decode(errors='replace')} is unknown to this release, "
            f"which reads up to version {FORMAT_VERSION}; upgrade gsplit-enhance"
        )
    data = bytearray(first_line)
    while piece := stream.read(1 << 20):
        data += piece
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"the file exceeds the limit of {MAX_FILE_BYTES >> 30} GiB")
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise InputError("the file is truncated or damaged: its checksum is wrong")
    header_line, _, payload = data[len(first_line) : -4].partition(b"\n")
    try:
        header = json.loads(header_line)
        return header, _split_arrays(header.pop("arrays"), payload)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"the header is invalid: {error}") from None


def _split_arrays(layout: dict[str, Any], payload: bytearray) -> dict[str, np.ndarray]:
    arrays, offset = {}, 0
    for name, (dtype, shape) in layout.items():
        if dtype not in _VERSION_OF_DTYPE or not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError(f"{name} has an unsupported type or shape")
        arrays[name] = np.frombuffer(payload, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += arrays[name].nbytes
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} holds NaN or infinity")
    if offset != len(payload):
        raise ValueError("there are more bytes than it lists")
    return arrays
