"""Compare values whatever holds them: tensors, arrays, lists or tuples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labgrade.sandbox.wire import is_tensor

Array = NDArray[Any]


@dataclass(frozen=True)
class Tolerance:
    atol: float = 1e-5
    rtol: float = 1e-4

    def close(self, want: Array, got: Array) -> Array:
        rtol = self.rtol if want.dtype.kind in "fc" else 0  # a count must be exact, however large
        with np.errstate(all="ignore"):
            want, got = want * 1.0, got * 1.0
            within = np.abs(got - want) <= self.atol + rtol * np.abs(want)
            return np.asarray((got == want) | (within & np.isfinite(want)))


@dataclass(frozen=True)
class Mismatch:
    problem: Literal["form", "shape", "type", "values"]
    path: str  # within the whole value, such as "[1]"
    want: Any
    got: Any


def as_array(value: Any) -> Array | None:
    """Return numbers in a regular shape as an array, and None for anything else."""
    if is_tensor(value):
        return np.asarray(value.numpy(force=True))
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError, OverflowError):
        return None
    return array if array.dtype.kind in "biufc" else None


def plain(value: Any) -> Any:
    """Reduce a value to arrays, lists, dicts, strings and None."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        items = [plain(item) for item in value]
        arrays = [item for item in items if isinstance(item, np.ndarray)]
        alike = len(arrays) == len(items) and len({(a.shape, a.dtype.kind) for a in arrays}) <= 1
        # A pair of tensors stays a pair, so that a message can say which of the two is wrong.
        return np.array(items) if alike and not any(map(_has_axes, value)) else items
    if isinstance(value, set | frozenset):
        return plain(sorted(value, key=repr))
    array = as_array(value)
    return value if array is None else array


def mismatch(
    want: Any, got: Any, tolerance: Tolerance, typed: bool, path: str = ""
) -> Mismatch | None:
    """Find the first difference from a plain value. If `typed`, floats cannot stand for ids."""
    if isinstance(got, set | frozenset):
        got = plain(got)
    if isinstance(want, np.ndarray):
        if (array := as_array(got)) is None:
            return Mismatch("form", path, want, got)
        if array.shape != want.shape:
            return Mismatch("shape", path, want, array) if array.size or want.size else None
        if not tolerance.close(want, array).all():
            return Mismatch("values", path, want, array)
        floats_for_ids = want.dtype.kind in "biu" and array.dtype.kind == "f" and array.size
        return (
            Mismatch("type", path, want, array)
            if typed and floats_for_ids and _has_axes(got)
            else None
        )
    if isinstance(want, dict):
        got = {str(key): item for key, item in got.items()} if isinstance(got, dict) else got
        if not isinstance(got, dict) or got.keys() != want.keys():
            return Mismatch("form", path, want, got)
        keys: Any = want
    elif isinstance(want, list):
        if not (isinstance(got, list | tuple) or _has_axes(got)) or len(got) != len(want):
            return Mismatch("form", path, want, got)
        keys = range(len(want))
    else:
        return (
            None if type(got) is type(want) and got == want else Mismatch("form", path, want, got)
        )
    found = (mismatch(want[key], got[key], tolerance, typed, f"{path}[{key!r}]") for key in keys)
    return next(filter(None, found), None)


def numbers(value: Any) -> Iterator[Array]:
    """Every number in a value, in order, as flat arrays."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if (array := as_array(value)) is not None:
        yield array.real.astype(float).ravel()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from numbers(item)
    elif isinstance(value, str):
        yield np.array([float(ord(character)) for character in value[:200]])


def _has_axes(value: Any) -> bool:
    return (is_tensor(value) or isinstance(value, np.ndarray)) and value.ndim > 0
