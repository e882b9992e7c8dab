"""Decide whether a number can be given partial credit."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from labgrade.judge.student import Misuse
from labgrade.judge.values import as_array


def finite_number(value: Any) -> float | None:
    """Return a value that is one finite real number as a float, and None for anything else."""
    array = as_array(value)
    if array is None or array.size != 1 or array.dtype.kind not in "iuf":
        return None
    number = float(array.item())
    return number if math.isfinite(number) else None


def require_fair_scale(baseline: Any, target: Any) -> None:
    """Raise `Misuse` unless credit can rise from one to the other."""
    ends = {finite_number(baseline), finite_number(target)}
    if None in ends or len(ends) == 1:
        raise Misuse("the baseline and the target must be two different finite numbers")


def require_judges_own(number: Any, returned: list[Any]) -> None:
    """Raise `Misuse` if the number is one that a call returned, and so could be forged."""
    measured = finite_number(number)
    if measured is None:
        return
    # A whole number can equal a part of a result by chance, as a count of errors does a label.
    suspects = returned if measured.is_integer() else parts_of(returned)
    if measured in map(finite_number, suspects):
        raise Misuse(
            "this number came from the worker, where the student's code could forge it. Have the "
            "call return predictions or weights, and work the number out in the test"
        )


def parts_of(value: Any) -> Iterator[Any]:
    """Yield what a value holds, through any dicts, lists and tuples. An array is one part."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts_of(item)
    else:
        yield value
