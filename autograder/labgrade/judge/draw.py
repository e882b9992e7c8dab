"""The `draw` fixture: seeded inputs that are the same on every machine."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class Draw:
    """Gives float32 and int64 tensors if `tensors`, and otherwise float64 and int64 arrays."""

    def __init__(self, seed: int, tensors: bool) -> None:
        self.rng = np.random.RandomState(seed)  # its stream is frozen, and torch's is not
        self._tensors = tensors

    def normal(self, *shape: int) -> Any:
        """Draw from the standard normal distribution."""
        return self._deliver(self.rng.standard_normal(shape))

    def uniform(self, *shape: int, low: float = 0, high: float = 1) -> Any:
        """Draw uniformly from `low` up to `high`."""
        return self._deliver(self.rng.uniform(low, high, shape))

    def integers(self, low: int, high: int, *shape: int) -> Any:
        """Draw integers from `low` up to, but not including, `high`."""
        return self._deliver(self.rng.randint(low, high, shape, dtype=np.int64))

    def permutation(self, n: int) -> Any:
        """Draw an order of the numbers from 0 to n - 1."""
        return self._deliver(self.rng.permutation(n).astype(np.int64))

    def weights(self, shapes: Mapping[str, Sequence[int]], scale: float = 0.5) -> dict[str, Any]:
        """Draw a state dict of normal values, times `scale`."""
        return {name: scale * self.normal(*shape) for name, shape in shapes.items()}

    def _deliver(self, values: Any) -> Any:
        array = np.asarray(values)
        if not self._tensors:
            return array
        narrowed = array.astype(np.float32) if array.dtype.kind == "f" else array
        return sys.modules["torch"].from_numpy(narrowed)
