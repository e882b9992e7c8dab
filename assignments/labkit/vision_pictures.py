"""Diagrams for the vision transformer assignment, and the pictures of its failed tests."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLUE, _ORANGE, _GREEN, _PINK, _GREY = "#9ecae1", "#fdbf6f", "#a1d99b", "#f4b6d2", "#e8e8e8"


def _box(axis: Any, x: float, y: float, w: float, h: float, colour: str, text: str = "") -> None:
    axis.fill([x, x + w, x + w, x], [y, y, y + h, y + h], facecolor=colour, edgecolor="white")
    axis.text(x + w / 2, y + h / 2, text, ha="center", va="center")


def _canvas(axis: Any, width: float, height: float, title: str = "") -> None:
    axis.set(xlim=(-0.1, width + 0.1), ylim=(height + 0.1, -0.1), aspect="equal", title=title)
    axis.axis("off")


def _lines(axis: Any, side: int, at: Any, colour: str = "black", thickness: float = 2) -> None:
    axis.hlines(at, 0, side, colour, linewidth=thickness)
    axis.vlines(at, 0, side, colour, linewidth=thickness)


def draw_patches(image: Any) -> Figure:
    """Draw a (32, 32) image under a grid of 8 x 8 patches, and the sequence that it becomes."""
    figure, unused = subplots(size=(10, 4.2))
    unused.remove()
    grid = figure.add_gridspec(2, 16, height_ratios=(5, 1))
    whole = figure.add_subplot(grid[0, :])
    whole.imshow(image, cmap="gray", extent=(0, 32, 32, 0))
    whole.set(title="16 patches of 8 × 8 pixels, and the sequence that the transformer gets")
    whole.axis("off")
    _lines(whole, 32, [8, 16, 24], _ORANGE, 1)
    for number, (y, x) in enumerate(8 * np.array(list(np.ndindex(4, 4)))):
        whole.text(x + 0.5, y + 0.5, str(number), color="darkorange", va="top", weight="bold")
        view = figure.add_subplot(grid[1, number])
        view.imshow(image, cmap="gray", extent=(0, 32, 32, 0))
        view.set(xlim=(x, x + 8), ylim=(y + 8, y), xticks=[], yticks=[], xlabel=number)
    return figure


def draw_tokens() -> Figure:
    """Draw the class token, four patches and their position embeddings."""
    figure, axis = subplots(size=(8, 2.3))
    for i in range(5):
        name, colour = (f"patch {i - 1}", _BLUE) if i else ("class", _ORANGE)
        _box(axis, 3 * i, 0, 2.8, 1, colour, name)
        axis.text(3 * i + 1.4, 1.3, "+", ha="center", va="center")
        _box(axis, 3 * i, 1.6, 2.8, 1, _GREEN, f"position {i}")
        axis.text(3 * i + 1.4, 2.9, "=", ha="center", va="center")
        _box(axis, 3 * i, 3.2, 2.8, 1, _GREY, f"token {i}")
    _canvas(axis, 15, 4.2)
    return figure


def draw_windows() -> Figure:
    """Draw the numbering of windows, and of the tokens inside them, on a 4 x 6 map."""
    figure, axes = subplots(1, 2, size=(8, 2.9))
    colours = [_BLUE, _ORANGE, _GREEN, _PINK, _GREY, "#cbc9e2"]
    for number, (y, x) in enumerate(np.ndindex(2, 3)):
        _box(axes[0], 2 * x, 2 * y, 2, 2, colours[number], f"window {number}")
        for token, (down, right) in enumerate(np.ndindex(2, 2)):
            _box(axes[1], 2 * x + right, 2 * y + down, 1, 1, colours[number], str(token))
    _canvas(axes[0], 6, 4, "A 4 × 6 map in windows of 2 × 2")
    _canvas(axes[1], 6, 4, "Each token's place in its window")
    return figure


def draw_shift() -> Figure:
    """Draw an 8 x 8 map with regular windows, with shifted windows, and after the roll."""
    figure, axes = subplots(1, 3, size=(10, 3.6))
    _box(axes[0], 0, 0, 8, 8, _GREY)
    for axis, boxes in (
        (axes[1], [(0, 0, 1, 1), (1, 0, 7, 1), (0, 1, 1, 7), (1, 1, 7, 7)]),
        (axes[2], [(7, 7, 1, 1), (0, 7, 7, 1), (7, 0, 1, 7), (0, 0, 7, 7)]),
    ):
        for box, colour in zip(boxes, (_PINK, _ORANGE, _BLUE, _GREY), strict=True):
            _box(axis, *box, colour)
    titles = ("Regular: 4 windows", "Shifted by 1: 9 windows", "Rolled up and left: 4 again")
    borders = ([0, 4, 8], [0, 1, 5, 8], [0, 4, 8])
    for axis, title, at in zip(axes, titles, borders, strict=True):
        _lines(axis, 8, range(9), "white", 1)
        _lines(axis, 8, at)
        _canvas(axis, 8, 8, title)
    return figure


def draw_masks(masks: Any) -> Figure:
    """Draw one (T, T) mask for each window."""
    figure, axes = subplots(1, len(masks), size=(2.2 * len(masks), 2.7))
    for number, (axis, mask) in enumerate(zip(axes, np.asarray(masks), strict=True)):
        _mask(axis, mask, f"window {number}")
    figure.suptitle("Blue: the row's token may attend to the column's")
    return figure


def _mask(axis: Any, mask: np.ndarray, title: str) -> None:
    axis.pcolormesh(mask != 0, cmap="Blues", vmin=-0.15, vmax=1.4, edgecolor="white", linewidth=0.3)
    _canvas(axis, len(mask), len(mask), title)


def compare_masks(expected: Any, got: Any) -> Figure:
    """Draw each window's expected mask above the student's."""
    expected, got = np.asarray(expected), np.asarray(got)
    figure, axes = subplots(2, len(expected), size=(2 * len(expected), 4.7), squeeze=False)
    for number, (right, theirs) in enumerate(zip(expected, got, strict=True)):
        _mask(axes[0, number], right, f"expected, window {number}")
        _mask(
            axes[1, number], theirs, "yours" if np.array_equal(right, theirs) else "yours: differs"
        )
    figure.suptitle("Blue: the row's token may attend to the column's")
    return figure


def compare_patches(expected: Any, got: Any, grid: tuple[int, int], channels: int) -> Figure:
    """Draw the first image's expected patches beside the student's, each as a tile of `grid`."""
    rows, columns = grid
    figure, axes = subplots(1, 2, size=(9, 0.8 + 4.2 * rows / columns))
    for axis, patches, title in zip(axes, (expected, got), ("expected", "yours"), strict=True):
        for number, values in enumerate(np.nan_to_num(np.asarray(patches, dtype=float))[0]):
            planes = np.split(values.clip(0, 1), channels)
            side = round(len(planes[0]) ** 0.5)
            tile = np.dstack([np.split(plane, side) for plane in planes])
            y, x = divmod(number, columns)
            axis.imshow(tile, cmap="gray", vmin=0, vmax=1, extent=(x, x + 0.94, y + 0.94, y))
            axis.text(x + 0.04, y + 0.04, number, va="top", color="white", weight="bold")
        _canvas(axis, columns, rows, title)
    figure.suptitle("Each row of the result, drawn as a patch")
    return figure
