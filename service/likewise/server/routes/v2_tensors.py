"""Tensors of the Open Inference Protocol, as JSON and in its binary extension."""

import math
import struct
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from likewise.columns.cases import packed
from likewise.errors import InputError, quote

_NUMERIC = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")


class Parameters(msgspec.Struct):
    binary_data_size: int | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    dry_run: bool = False


class Input(msgspec.Struct):
    name: str
    shape: list[int]
    datatype: str
    data: list[Any] | None = None
    parameters: Parameters | None = None


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class InferRequest(msgspec.Struct):
    inputs: list[Input]
    id: str | None = None
    outputs: list[Output] | None = None
    parameters: Parameters | None = None


def read_tensor(tensor: Input, binary: memoryview) -> tuple[NDArray[Any], memoryview]:
    """A tensor's cells in its shape, and the binary data left for the tensors after it."""
    name = quote(tensor.name)
    if tensor.datatype != "BYTES" and tensor.datatype not in _NUMERIC:
        raise InputError(f"Input {name} has the unknown datatype {quote(tensor.datatype)}.")
    if not 1 <= len(tensor.shape) <= 2 or min(tensor.shape) < 0 or max(tensor.shape) >= 2**31:
        raise InputError(f"Input {name} must have the shape [rows] or [rows, columns].")
    size = tensor.parameters.binary_data_size if tensor.parameters else None
    try:
        if size is None:
            cells = _from_json(tensor.data or [])
        elif not 0 <= size <= len(binary):
            raise ValueError("the body is shorter than binary_data_size says")
        elif tensor.datatype == "BYTES":
            cells = np.array(_texts(bytes(binary[:size])), dtype=object)
        else:
            cells = np.frombuffer(binary[:size], _NUMERIC[tensor.datatype])
    except (ValueError, struct.error) as error:
        raise InputError(f"The data of input {name} cannot be read: {error}.") from None
    if len(cells) != math.prod(tensor.shape):
        raise InputError(
            f"Input {name} has {len(cells)} values, which does not fit the shape {tensor.shape}."
        )
    return cells.reshape(tensor.shape), binary[size or 0 :]


def _from_json(data: list[Any]) -> NDArray[Any]:
    kinds = set(map(type, data))
    if kinds == {list}:
        data = list(chain.from_iterable(data))
        kinds = set(map(type, data))
    return packed(data) if kinds == {float} else np.fromiter(data, object, len(data))


def _texts(data: bytes) -> list[str]:
    texts, at = [], 0
    while at < len(data):
        end = at + 4 + _LENGTH.unpack_from(data, at)[0]
        if end > len(data):
            raise ValueError("a text runs past its end")
        texts.append(data[at + 4 : end].decode())
        at = end
    return texts


def datatype_of(array: NDArray[Any]) -> str:
    return {"b": "BOOL", "i": "INT64", "f": "FP64"}.get(array.dtype.kind, "BYTES")


def write_tensor(name: str, array: NDArray[Any], *, binary: bool) -> tuple[dict[str, Any], bytes]:
    """A tensor's JSON description, and its binary data if that was asked for."""
    datatype = datatype_of(array)
    tensor = {"name": name, "shape": array.shape, "datatype": datatype}
    if not binary:
        return tensor | {"data": array.tolist() if datatype == "BYTES" else array.ravel()}, b""
    if datatype == "BYTES":
        data = b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, array.tolist()))
    else:
        data = array.astype(_NUMERIC[datatype], copy=False).tobytes()
    return tensor | {"parameters": {"binary_data_size": len(data)}}, data
