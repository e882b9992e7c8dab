"""Plain data as bytes. What a worker sends is never unpickled, so it can run no code."""

from __future__ import annotations

import json
import math
import operator
import struct
import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_BYTES = 32_000_000
MAX_ITEMS = 500_000  # in lists, tuples and dicts
_MAX_OUTLINE_BYTES = 8_000_000
_DTYPES = {"b": "?", "i": "<i8", "u": "<i8", "f": "<f8", "c": "<c16"}
_COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "dict": dict}
LENGTH = struct.Struct("<I")


class TooBig(ValueError):
    """A value is past the limits on what a worker may send."""

    def __init__(self) -> None:
        super().__init__(
            f"the result is over the limit of {MAX_BYTES // 10**6} MB or {MAX_ITEMS:,} items"
        )


@dataclass(frozen=True)
class Opaque:
    """Stands for an object that is not plain data."""

    type_name: str

    def __repr__(self) -> str:
        return f"<a {self.type_name}>"


def is_tensor(value: object) -> bool:
    """Whether a value is a torch tensor. This never imports torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def encode(value: object) -> bytes:
    """Return a JSON outline of the value, followed by its arrays' bytes."""
    blocks: list[bytes] = []
    items = size = 0

    def outline(value: Any) -> Any:
        nonlocal items, size
        items += 1
        if items > MAX_ITEMS:
            raise TooBig
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            size += len(value) if isinstance(value, str) else 0
            if size > MAX_BYTES:
                raise TooBig
            return value
        if is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype.kind in _DTYPES):
            kind = "tensor" if is_tensor(value) else "array"
            size += math.prod(value.shape) * value.itemsize
            if size > MAX_BYTES:
                raise TooBig
            array = _to_numpy(value) if kind == "tensor" else value
            dtype = "<f4" if array.dtype == np.float32 else _DTYPES[array.dtype.kind]
            blocks.append(np.asarray(array, dtype).tobytes())
            return [kind, dtype, array.shape]
        if isinstance(value, np.ndarray):
            return outline(value.tolist())
        if isinstance(value, Mapping):
            return ["dict", *map(outline, value.items())]
        if isinstance(value, list | range | deque):
            return ["list", *map(outline, value)]
        if isinstance(value, tuple | set | frozenset):
            return ["tuple" if isinstance(value, tuple) else "set", *map(outline, value)]
        return ["opaque", type(value).__name__[:80]]

    text = json.dumps(outline(value), separators=(",", ":")).encode()
    if len(text) > _MAX_OUTLINE_BYTES or len(text) + sum(map(len, blocks)) > MAX_BYTES:
        raise TooBig
    return b"".join([LENGTH.pack(len(text)), text, *blocks])


def decode(message: bytes) -> Any:
    """Rebuild a value, or raise ValueError, whatever the bytes are."""
    position = 0

    def rebuild(outline: Any) -> Any:
        nonlocal position
        if isinstance(outline, dict):
            raise ValueError("not an outline")
        if not isinstance(outline, list):
            return outline
        kind, *rest = outline
        if kind == "opaque":
            return Opaque(str(rest[0])[:80])
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(rebuild, rest))
        dtype, shape = rest[0], [operator.index(length) for length in rest[1][:64]]
        # An empty array takes no bytes, however long its other axes are.
        vast = 0 in shape and math.prod(filter(None, shape)) > MAX_ITEMS
        if vast or dtype not in ("<f4", *_DTYPES.values()) or min(shape, default=0) < 0:
            raise ValueError("not an array")
        array = np.frombuffer(message, dtype, math.prod(shape), position).reshape(shape).copy()
        position += array.nbytes
        torch = sys.modules.get("torch")
        return torch.from_numpy(array) if kind == "tensor" and torch else array

    try:
        (length,) = LENGTH.unpack_from(message)
        position = LENGTH.size + length
        text = message[LENGTH.size : position]
        if length > _MAX_OUTLINE_BYTES or text.count(b"[") + text.count(b"{") > 2 * MAX_ITEMS:
            raise TooBig
        return rebuild(json.loads(text))
    except (TypeError, LookupError, OverflowError, RecursionError, struct.error) as error:
        raise ValueError("not a message") from error


def _to_numpy(tensor: Any) -> Any:
    tensor = tensor.detach().to_dense()
    if tensor.is_floating_point() and tensor.itemsize < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    return tensor.numpy(force=True)
