"""Show values briefly, for a failure message."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from labgrade.judge.values import Array, Mismatch, Tolerance
from labgrade.sandbox.wire import is_tensor

_MAX_ENTRIES = 24
_MAX_ITEMS = 8


def show(value: Any, depth: int = 0) -> str:
    """Return one line: the whole of a small value, and the shape and start of a large one."""
    if is_tensor(value) or isinstance(value, np.ndarray):
        return _array(value.numpy(force=True) if is_tensor(value) else value)
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, dict | list | tuple):
        opening, closing = list({dict: "{}", list: "[]"}.get(type(value), "()"))
        if depth > 2:
            return f"{opening}...{closing}"
        if isinstance(value, dict):
            items = [
                f"{show(key, 3)}: {show(value[key], depth + 1)}" for key in list(value)[:_MAX_ITEMS]
            ]
        else:
            items = [show(item, depth + 1) for item in value[:_MAX_ITEMS]]
        while len(items) > 1 and sum(map(len, items)) > 200:
            items.pop()
        more = [f"... {len(value)} in all"] if len(value) > len(items) else []
        return opening + ", ".join(items + more) + closing
    if isinstance(value, int) and value.bit_length() > 256:
        return "<a huge integer>"
    return f"<{value.__name__}>" if hasattr(value, "__name__") else repr(value)[:120]


def contrast(found: Mismatch, tolerance: Tolerance) -> list[str]:
    """Return lines for expected and got and, for a large array, the first place that differs."""
    lines = [f"expected {show(found.want)}", f"got      {show(found.got)}"]
    if found.problem == "values" and found.want.size > 6:
        wrong = ~tolerance.close(found.want, found.got)
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        lines.append(
            f"{wrong.sum()} of {wrong.size} entries differ. At {list(map(int, index))}: "
            f"expected {show(found.want[index].item())}, got {show(found.got[index].item())}."
        )
    return lines


def _array(array: Array) -> str:
    if array.ndim == 0:
        return show(array.item())
    if not array.size:
        return f"empty, of shape {array.shape}"
    if array.size > _MAX_ENTRIES:
        return f"shape {array.shape}, starting {_array(array.flat[:5])[1:-1]}, ..."
    text = np.array2string(array, separator=", ", formatter={"float_kind": lambda x: f"{x:.4g}"})
    return re.sub(r"\[ ", "[", " ".join(text.split()))
