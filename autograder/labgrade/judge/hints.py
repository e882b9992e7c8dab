"""Hints for errors that any exercise can have, from the values or the exception alone."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from labgrade.judge.values import Array, Mismatch, Tolerance

RETURNED_NONE = "A function that ends without `return` gives None."
_GRADIENT_CUT = (
    "The gradient is cut. `.detach()`, `.item()`, `.numpy()`, `torch.no_grad()` and rebuilding a "
    "value with `torch.tensor(...)` all lose it."
)
_NO_GPU = "The grader has no GPU. Make new tensors on the input's device, such as `x.device`."
_TOO_MUCH_MEMORY = "That is more memory than the grader allows. Check your shapes."
_BY_MESSAGE = {
    "does not require grad": _GRADIENT_CUT,
    "not have been used in the graph": _GRADIENT_CUT,
    "on Tensor that requires grad": _GRADIENT_CUT,
    "leaf Variable that requires grad": "An argument is changed in place, by `+=` or its like.",
    "modified by an inplace operation": "A value that the gradient needs is changed in place.",
    "not compiled with CUDA": _NO_GPU,
    "NVIDIA": _NO_GPU,
    "CUDA GPUs": _NO_GPU,
    "mps devices": _NO_GPU,
    "can't allocate memory": _TOO_MUCH_MEMORY,
    "f-string: ": "Before Python 3.12, an f-string cannot hold its own kind of quote.",
    "'NoneType'": f"Something is None. {RETURNED_NONE}",
}
_BY_TYPE = {
    "EOFError": "Nobody is there to answer input() while grading. Remove it.",
    "MemoryError": _TOO_MUCH_MEMORY,
    "RecursionError": "A function calls itself without end.",
    "SystemExit": "An answer should return its result, and never exit.",
    "Timeout": "Look for a loop that never ends.",
}


def hint_for_error(kind: str, message: str) -> str:
    """Return a hint for an exception of this type and message, or ""."""
    for phrase, hint in _BY_MESSAGE.items():
        if phrase in message and kind not in _BY_TYPE:
            return hint
    return _BY_TYPE.get(kind, "")


def hint_for_value(found: Mismatch, tolerance: Tolerance, what: str) -> str:
    """Return a hint from how a value differs from the expected one, or ""."""
    want, got = found.want, found.got
    is_gradient = "gradient" in what
    if found.problem == "form":
        if got is not None:
            return ""
        return _GRADIENT_CUT if is_gradient else RETURNED_NONE
    if found.problem == "type":
        kind = "booleans" if want.dtype.kind == "b" else "integers"
        return f"The values are right, but they are floats where {kind} belong."
    if np.isnan(got).any():
        return "There is NaN in it, which comes from 0 / 0, inf - inf, 0 * inf or log(-1)."
    if np.isinf(got).any() and not np.isinf(want).any():
        return "There is an infinity in it. Look for overflow, log(0) or a division by 0."
    rearrangement = _rearranged(want, got, tolerance) if got.size == want.size else ""
    if rearrangement:
        return rearrangement
    if found.problem == "shape":
        if sorted(got.shape) == sorted(want.shape):
            return "The axes may be in another order."
        return ""
    if is_gradient and not got.any():
        return _GRADIENT_CUT
    if want.dtype.kind == "b":
        if (want != got).all() and want.size > 1:
            return "True and False are the wrong way round."
        return ""
    return _rescaled(want.astype(float), got.real.astype(float), tolerance)


def _rearranged(want: Array, got: Array, tolerance: Tolerance) -> str:
    def same(one: Array, other: Array) -> bool:
        return one.shape == other.shape and bool(tolerance.close(one, other).all())

    if same(want.squeeze(), got.squeeze()):
        return "The values are right, but an axis of length 1 is missing or extra."
    for first, second in combinations(range(got.ndim), 2):
        if same(want, got.swapaxes(first, second)):
            return f"The values are right, but axes {first} and {second} are swapped."
    if same(want.ravel(), got.ravel()):
        return "The values and their order are right, and only the shape is not."
    if len(np.unique(want)) > 3 and same(np.sort(want, axis=None), np.sort(got, axis=None)):
        return "These are the right values in another order."
    return ""


def _rescaled(want: Array, got: Array, tolerance: Tolerance) -> str:
    exact = Tolerance()
    # A statistic is too loose to show a factor.
    if tolerance.is_loose or not (np.isfinite(want).all() and want.any() and got.any()):
        return ""
    if exact.close(-want, got).all():
        return "The size is right, but the sign is the wrong way round."
    factor, shift = (got * want).sum() / (want * want).sum(), (got - want).mean()
    varied = len(np.unique(want)) > 2
    # One number is always some factor of another, so only a whole factor says anything.
    larger = max(abs(factor), 1 / abs(factor)) if factor else 0
    whole = 1.5 < larger < 200 and abs(larger - round(larger)) < 1e-5 * larger and (want % 1).any()
    if (varied or whole) and exact.close(factor * want, got).all():
        return f"It is {factor:.4g} times what it should be. Look for a missing or extra factor."
    if varied and exact.close(want + shift, got).all():
        return f"Every entry is off by {shift:+.4g}."
    return ""
