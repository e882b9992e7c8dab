"""A subset of Fashion-MNIST: small grey photographs of clothes, in ten classes."""

import io
import lzma
from functools import cache

import numpy as np
import torch

from labkit.files import DATA

CLASSES = (
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)
_SPLITS = {"train": slice(12_000), "validation": slice(12_000, 13_000), "test": slice(13_000, None)}


@cache
def _rows() -> np.ndarray:
    return np.load(io.BytesIO(lzma.decompress((DATA / "fashion.npy.xz").read_bytes())))


def load_fashion(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the images, (N, 1, 28, 28) float32 in [0, 1], and their labels, (N,) int64.

    `split` is "train" (12,000 images), "validation" (1,000) or "test" (2,000). The labels run
    0, 1, ..., 9, 0, 1, ..., so the first 1,000 images hold 100 of each class, and so on.
    """
    if split not in _SPLITS:
        raise ValueError(f"There is no split {split!r}. Choose from {', '.join(_SPLITS)}.")
    rows = torch.from_numpy(_rows()[_SPLITS[split]])
    return rows[:, 1:].reshape(-1, 1, 28, 28) / 255, rows[:, 0].long()
