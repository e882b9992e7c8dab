"""Compare values whatever holds them: tensors, arrays, lists or tuples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from labgrade.sandbox.wire import is_tensor

Array = NDArray[Any]


@dataclass(frozen=True)
class Tolerance:
    """How far a value may lie from the expected one."""

    atol: float = 1e-5
    rtol: float = 1e-4

    @property
    def is_loose(self) -> bool:
        """Whether it is for a statistic, and not just for rounding."""
        return self.atol > 100 * Tolerance.atol

    def close(self, want: Array, got: Array) -> Array:
        """Return where `got` is within the tolerance of `want`."""
        rtol = self.rtol if want.dtype.kind in "fc" else 0  # a count must be exact, however large
        with np.errstate(all="ignore"):
            want, got = want * 1.0, got * 1.0
            within = np.abs(got - want) <= self.atol + rtol * np.abs(want)
            return np.asarray((got == want) | (within & np.isfinite(want)))


@dataclass(frozen=True)
class Mismatch:
    """The first place at which a value differs from the expected one, and in what way."""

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
        return _array_mismatch(want, got, tolerance, typed, path)
    if isinstance(got, dict):
        got = {str(key): item for key, item in got.items()}
    keys: Iterable[Any] = ()
    if isinstance(want, dict):
        same_form, keys = isinstance(got, dict) and got.keys() == want.keys(), want
    elif isinstance(want, list):
        is_sequence = isinstance(got, list | tuple) or _has_axes(got)
        same_form, keys = is_sequence and len(got) == len(want), range(len(want))
    else:
        same_form = type(got) is type(want) and got == want
    if not same_form:
        return Mismatch("form", path, want, got)
    for key in keys:
        found = mismatch(want[key], got[key], tolerance, typed, f"{path}[{key!r}]")
        if found:
            return found
    return None


def _array_mismatch(
    want: Array, got: Any, tolerance: Tolerance, typed: bool, path: str
) -> Mismatch | None:
    array = as_array(got)
    if array is None:
        return Mismatch("form", path, want, got)
    if not (array.size or want.size):
        return None
    if array.shape != want.shape:
        return Mismatch("shape", path, want, array)
    if not tolerance.close(want, array).all():
        return Mismatch("values", path, want, array)
    if typed and want.dtype.kind in "biu" and array.dtype.kind == "f" and _has_axes(got):
        return Mismatch("type", path, want, array)
    return None


def numbers(value: Any) -> Iterator[Array]:
    """Yield every number in a value, in order, as flat arrays."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    array = as_array(value)
    if array is not None:
        yield array.real.astype(float).ravel()
    elif isinstance(value, list | tuple):
        for item in value:
            yield from numbers(item)
    elif isinstance(value, str):
        yield np.array([float(ord(character)) for character in value[:200]])


def _has_axes(value: Any) -> bool:
    return (is_tensor(value) or isinstance(value, np.ndarray)) and value.ndim > 0
