"""Pictures of failed tests: the expected gridworld beside yours, with the differing cells marked.

Each function takes a layout and returns what `expect` wants as its `picture`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from labkit.gridworld import Layout
from labkit.gridworld_plots import ACTIONS, Grid, grids

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Picture = Callable[[np.ndarray, np.ndarray], "Figure"]


def _differs(expected: np.ndarray, got: np.ndarray, atol: float = 1e-5) -> np.ndarray:
    return ~np.isclose(np.asarray(got, float), np.asarray(expected, float), rtol=1e-4, atol=atol)


def _side_by_side(
    layout: Layout,
    what: str,
    both: tuple[np.ndarray, np.ndarray],
    differs: np.ndarray,
    paint: Callable[[Grid, np.ndarray], object],
    cell: float = 0.7,
) -> Figure:
    figure, pair = grids(layout, ["expected", "yours"], cell=cell, end=True)
    for grid, numbers in zip(pair, both, strict=True):
        paint(grid, np.asarray(numbers, float))
        grid.mark(np.flatnonzero(differs))
    figure.suptitle(f"{what}\nThe cells framed in red differ.", fontsize=10)
    figure.set_figheight(figure.get_figheight() + 0.4)
    return figure


def values(layout: Layout, atol: float = 1e-5) -> Picture:
    """Compare (S,) values."""

    def picture(expected: np.ndarray, got: np.ndarray) -> Figure:
        return _side_by_side(
            layout, "Values", (expected, got), _differs(expected, got, atol), paint
        )

    def paint(grid: Grid, row: np.ndarray) -> None:
        grid.values(row, digits=3).numbers()

    return picture


def by_action(layout: Layout, what: str) -> Picture:
    """Compare (S, 4) numbers, one for each state and action."""

    def picture(expected: np.ndarray, got: np.ndarray) -> Figure:
        differs = np.asarray(_differs(expected, got).any(axis=1))
        return _side_by_side(layout, what, (expected, got), differs, Grid.q_values, cell=0.95)

    return picture


def policy(layout: Layout) -> Picture:
    """Compare the actions in the open cells."""

    def picture(expected: np.ndarray, got: np.ndarray) -> Figure:
        is_open = [kind == "." for row in layout for kind in row if kind != "#"]
        both = np.zeros(len(is_open)), np.zeros(len(is_open))
        both[0][is_open], both[1][is_open] = expected, got
        return _side_by_side(layout, "Policies", both, _differs(*both), paint)

    def paint(grid: Grid, row: np.ndarray) -> None:
        grid.payoffs().arrows(row.astype(int)).numbers()

    return picture


def moves(layout: Layout, state: int | None = None) -> Picture:
    """Compare (S, 4, S) transitions, or the (4, S) of one `state`, at the first wrong move."""

    def picture(expected: np.ndarray, got: np.ndarray) -> Figure:
        wrong = _differs(expected, got).any(axis=-1)
        move = tuple(np.argwhere(wrong)[0])
        source, action = move if state is None else (state, *move)
        both = np.asarray(expected)[move], np.asarray(got)[move]
        what = f"Where going {ACTIONS[action]} from state {source} leads"
        if wrong.sum() > 1:
            what += f" (one of {wrong.sum()} wrong moves)"

        def paint(grid: Grid, row: np.ndarray) -> None:
            grid.values(row, blank_zeros=True).numbers().arrow(source, action, at_edge=True)

        return _side_by_side(layout, what, both, _differs(*both), paint)

    return picture


def distributions(layout: Layout) -> Picture:
    """Compare (steps, S) probabilities at the first step that differs."""

    def picture(expected: np.ndarray, got: np.ndarray) -> Figure:
        step = _differs(expected, got).any(axis=1).argmax()
        both = np.asarray(expected)[step], np.asarray(got)[step]
        return _side_by_side(layout, f"Probabilities at step {step}", both, _differs(*both), paint)

    def paint(grid: Grid, row: np.ndarray) -> None:
        grid.values(row, blank_zeros=True).numbers()

    return picture
