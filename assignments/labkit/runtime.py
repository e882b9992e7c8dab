"""How an experiment runs: on which device, from which seed and for how long."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    import torch

T = TypeVar("T")

SEED = int(os.environ.get("LABGRADE_SEED", "0"))


def device() -> torch.device:
    """Return the GPU if there is one, else the CPU."""
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def seed_everything(offset: int = 0) -> int:
    """Seed Python, NumPy and (if it is in use) torch. Return the seed."""
    seed = 1000 * SEED + offset
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
    return seed


def budget(full: int, quick: int = 2) -> int:
    """Return `full`, or `quick` when the notebook is only being checked for errors."""
    return quick if os.environ.get("LABKIT_QUICK") or "NBGRADER_EXECUTION" in os.environ else full


def progress(items: Iterable[T], label: str) -> Iterable[T]:
    """Show a progress bar while looping over `items`."""
    from tqdm import tqdm

    # Plain text on stdout needs no widget extension, and is not painted red as stderr is.
    return tqdm(items, desc=label, file=sys.stdout, ncols=88, mininterval=0.5)
