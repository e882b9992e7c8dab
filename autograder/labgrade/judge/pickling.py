"""Pickle a probe and its arguments for a worker, which cannot import the test's file."""

from __future__ import annotations

import inspect
import io
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cloudpickle

from labgrade.sandbox.wire import is_tensor


def pickled(value: object) -> bytes:
    """Return a pickle that loads as cloudpickle's would, and is made many times sooner."""
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        is_top_level = inspect.isfunction(value) and value.__qualname__.isidentifier()
        if is_top_level and value.__module__.startswith("test_"):
            return pickle.loads, (_pickled_once(value),)
        if is_tensor(value) and not value.requires_grad and value.is_contiguous():
            import torch

            common = (torch.float32, torch.float64, torch.int64, torch.bool)
            if type(value) is torch.Tensor and value.dtype in common:
                return torch.tensor, (value.numpy(),)
        return super().reducer_override(value)


@lru_cache(maxsize=512)
def _pickled_once(top_level_function: Callable[..., Any]) -> bytes:
    return bytes(cloudpickle.dumps(top_level_function))
