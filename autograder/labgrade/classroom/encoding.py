"""Turn our dataclasses into JSON and back. Loading checks every type, and runs nothing."""

from __future__ import annotations

import json
import zlib
from typing import TypeVar

import msgspec

Data = TypeVar("Data")


def encode(value: object) -> bytes:
    """Return a value as compressed JSON. A function, such as a failure's picture, becomes None."""
    plain = msgspec.to_builtins(value, enc_hook=_drop_function)
    # The standard module writes the JSON, as msgspec's would refuse a student's lone surrogate.
    return zlib.compress(json.dumps(plain).encode())


def decode(encoded: bytes, kind: type[Data]) -> Data:
    """Return the value that `encode` was given. Raise ValueError for any other bytes."""
    try:
        return msgspec.convert(json.loads(zlib.decompress(encoded)), kind)
    except (zlib.error, msgspec.ValidationError) as error:
        raise ValueError(str(error)) from error


def _drop_function(value: object) -> None:
    if not callable(value):
        raise TypeError(f"{type(value).__name__} is not plain data.")
