"""Plots of the vision transformer assignment's experiments."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import Tensor

Curves = Mapping[str, Mapping[int, float]]


def _curves(axis: Any, curves: Curves, **settings: Any) -> None:
    for name, curve in curves.items():
        axis.plot(list(curve), list(curve.values()), marker="o", label=name)
    axis.set(**settings)
    ticks = list(next(iter(curves.values())))
    axis.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axis.minorticks_off()
    axis.grid(alpha=0.3)
    axis.legend()


def _square(values: Any) -> np.ndarray:
    return np.asarray(values).reshape(math.isqrt(len(values)), -1)


def plot_sizes(accuracy: Curves) -> Figure:
    """Plot each model's accuracy against the number of training images."""
    figure, axis = subplots()
    _curves(axis, accuracy, xscale="log", xlabel="training images", ylabel="test accuracy (%)")
    return figure


def plot_moves(accuracy: Curves) -> Figure:
    """Plot each model's accuracy against how far the test images were moved."""
    figure, axis = subplots()
    _curves(axis, accuracy, xlabel="pixels moved", ylabel="test accuracy (%)")
    return figure


def plot_costs(counted: Curves, timed: Curves) -> Figure:
    """Plot the multiplications and the milliseconds of attention against the number of tokens."""
    figure, axes = subplots(1, 2, size=(9.5, 3.5))
    scales = {"xscale": "log", "yscale": "log", "xlabel": "tokens"}
    _curves(axes[0], counted, title="Counted", ylabel="multiplications", **scales)
    _curves(axes[1], timed, title="Measured", ylabel="milliseconds", **scales)
    return figure


def plot_positions(positions: Tensor) -> Figure:
    """For each patch of a square image, plot how its position embedding correlates with all.

    `positions` is (N, D), without the class token's.
    """
    side = math.isqrt(len(positions))
    inches = 4 + side / 4
    figure, axes = subplots(side, side, size=(inches + 0.6, inches))
    correlations = np.corrcoef(positions.numpy(force=True))
    for axis, row in zip(axes.flat, correlations, strict=True):
        shown = axis.imshow(_square(row), cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
        axis.set(xticks=[], yticks=[])
    figure.colorbar(shown, ax=axes, label="correlation", shrink=0.7)
    figure.suptitle("Each patch's position embedding against all the others")
    return figure


def plot_attention(images: Tensor, maps: Tensor, titles: Sequence[str]) -> Figure:
    """Plot images, (B, C, H, W) in [0, 1], above a weight for each of their patches, (B, N)."""
    inches = 1.3 if len(images) > 1 else 3
    figure, axes = subplots(2, len(images), (inches * len(images), 2 * inches + 0.3), squeeze=False)
    pictures = images.movedim(1, -1).numpy(force=True)
    for i, weights in enumerate(maps.numpy(force=True)):
        for axis in axes[:, i]:
            axis.imshow(pictures[i], cmap="gray", extent=(0, 1, 1, 0))
            axis.axis("off")
        axes[1, i].imshow(_square(weights), cmap="inferno", vmin=0, alpha=0.75, extent=(0, 1, 1, 0))
        axes[0, i].set_title(titles[i], fontsize=10)
    return figure


def plot_reach(reach: Mapping[str, Sequence[Tensor]], token: tuple[int, int]) -> Figure:
    """Plot which tokens, (H, W) bool, one token depends on after each block of each model."""
    figure, axes = subplots(len(reach), max(map(len, reach.values())), (9, 4.8), squeeze=False)
    for row, (name, maps) in zip(axes, reach.items(), strict=True):
        row[0].set_ylabel(f"{name} windows")
        for depth, (axis, seen) in enumerate(zip(row, maps, strict=True), start=1):
            axis.imshow(seen.numpy(force=True), cmap="Blues", vmin=-0.1, vmax=1.8)
            axis.plot(token[1], token[0], "s", color="darkorange")
            axis.set(xticks=[], yticks=[], title=f"block {depth}: {int(seen.sum())} tokens")
    return figure
