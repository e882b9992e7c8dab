"""Draw gridworlds, with values, arrows, Q-values or probabilities in their cells."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from labkit.gridworld import Layout
from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ACTIONS = ("north", "east", "south", "west")
_HEADINGS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # (x, y), with y growing downwards
_CORNERS = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])  # clockwise
# Blue and orange stay apart for colour-blind readers, and leave red free to mark errors.
_GAIN, _LOSS = np.array([0.42, 0.68, 0.9]), np.array([0.98, 0.66, 0.3])


def _shade(value: float) -> tuple[float, ...]:
    strength = min(abs(value), 1.0) if np.isfinite(value) else 0.0
    return tuple(1 + strength * ((_GAIN if value > 0 else _LOSS) - 1))


class Grid:
    """One gridworld on one pair of axes. Each method adds a layer, and returns the grid."""

    def __init__(self, axes: Axes, layout: Layout, title: str = "", end: bool = False) -> None:
        """Draw the empty grid. With `end`, the end state gets a cell of its own beside it."""
        self.axes = axes
        height, width = len(layout), len(layout[0])
        self.centres: list[np.ndarray] = []  # by state
        self.exits: dict[int, float] = {}
        self.open: list[int] = []
        for y, x in np.ndindex(height, width):
            kind = layout[y][x]
            if kind == "#":
                self._fill((x, y) + _CORNERS, "0.35")
                continue
            if isinstance(kind, str):
                self.open.append(len(self.centres))
            else:
                self.exits[len(self.centres)] = kind
                self._outline((x, y) + 0.86 * _CORNERS, "0.3", 0.8)
            self.centres.append(np.array([x, y]))
        if end:
            self.centres.append(np.array([width + 0.3, height - 1]))
            self._write(self.centres[-1] - (0, 0.65), "end", 9)
        for centre in self.centres:
            self._outline(centre + _CORNERS, "0.3", 1.0)
        axes.set(xlim=(-0.56, width - 0.44 + 1.3 * end), ylim=(height - 0.44, -0.56 - 0.3 * end))
        axes.set_aspect("equal")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()

    def _fill(self, corners: np.ndarray, colour: str | tuple[float, ...]) -> None:
        self.axes.fill(*corners.T, facecolor=colour, edgecolor="0.75", linewidth=0.5)

    def _outline(self, corners: np.ndarray, colour: str, width: float) -> None:
        self.axes.fill(*corners.T, fill=False, edgecolor=colour, linewidth=width, zorder=2)

    def _write(self, at: np.ndarray, text: str, size: float, colour: str = "black") -> None:
        self.axes.text(at[0], at[1], text, ha="center", va="center", fontsize=size, color=colour)

    def numbers(self) -> Grid:
        """Put each state's number in its corner."""
        for state, centre in enumerate(self.centres):
            self._write(centre - (0.29, 0.3), str(state), 8, "0.3")
        return self

    def payoffs(self) -> Grid:
        """Show what each exit pays."""
        for state, reward in self.exits.items():
            self._fill(self.centres[state] + _CORNERS, _shade(reward))
            self._write(self.centres[state], f"{reward:+g}", 10)
        return self

    def values(self, values: np.ndarray, digits: int = 2, blank_zeros: bool = False) -> Grid:
        """Show one number for each state."""
        for centre, value in zip(self.centres, values, strict=False):
            if not (blank_zeros and round(value, digits) == 0):
                self._fill(centre + _CORNERS, _shade(value))
                self._write(centre, f"{value:.{digits}f}", 10)
        return self

    def q_values(self, q: np.ndarray) -> Grid:
        """Show a number for each state and action, on the side to which the action points."""
        for centre, row in zip(self.centres, q, strict=False):
            for action, value in enumerate(row):
                side = np.array([(0, 0), _CORNERS[action], _CORNERS[(action + 1) % 4]])
                self._fill(centre + side, _shade(value))
                self._write(centre + 0.29 * _HEADINGS[action], f"{value:.2f}", 7)
        return self

    def arrows(self, policy: Iterable[int], at_edge: bool = False) -> Grid:
        """Show a policy in the open cells. At the edge, its arrows leave room for a number."""
        for state, action in enumerate(policy):
            if state in self.open:
                self.arrow(state, action, at_edge)
        return self

    def arrow(self, state: int, action: int, at_edge: bool = False) -> Grid:
        """Show one action."""
        tail, tip = (0.32, 0.47) if at_edge else (-0.27, 0.27)
        x, y = self.centres[state] + tail * _HEADINGS[action]
        dx, dy = (tip - tail) * _HEADINGS[action]
        head = {"head_width": 0.2, "head_length": 0.15, "length_includes_head": True}
        self.axes.arrow(x, y, dx, dy, width=0.03, color="0.1", linewidth=0, zorder=3, **head)
        return self

    def path(self, states: Iterable[int]) -> Grid:
        """Join up the cells of a trajectory."""
        points = np.array([self.centres[state] for state in states])
        self.axes.plot(*(points + (0, 0.25)).T, "o-", color="tab:purple", markersize=4)
        return self

    def mark(self, states: Iterable[int]) -> Grid:
        """Frame some states in red."""
        for state in states:
            self._outline(self.centres[state] + 0.95 * _CORNERS, "crimson", 2.5)
        return self


def grids(
    layout: Layout, titles: Sequence[str], columns: int = 4, cell: float = 0.6, end: bool = False
) -> tuple[Figure, list[Grid]]:
    """Return a figure with an empty grid for each title. `cell` is a cell's width in inches."""
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    width = max(cell * (len(layout[0]) + 1.3 * end) + 0.25, 2.5)
    height = cell * (len(layout) + 0.3 * end) + 0.55
    figure, axes = subplots(rows, columns, (columns * width, rows * height), squeeze=False)
    for unused in axes.flat[len(titles) :]:
        unused.set_axis_off()
    return figure, [
        Grid(a, layout, title, end) for a, title in zip(axes.flat, titles, strict=False)
    ]


def plot_returns(
    layout: Layout, policies: Mapping[str, np.ndarray], returns: Mapping[str, np.ndarray]
) -> Figure:
    """Draw each policy above a histogram of its episodes' returns."""
    figure, axes = subplots(2, len(policies), (3.6 * len(policies), 4.4), sharey="row")
    for (name, policy), above, below in zip(policies.items(), *axes, strict=True):
        Grid(above, layout, name).payoffs().arrows(policy)
        below.hist(returns[name], bins=np.linspace(-0.8, 0.8, 41))
        below.axvline(returns[name].mean(), color="black", label=f"mean {returns[name].mean():.2f}")
        below.set(xlabel="return from the start")
        below.legend(loc="upper left")
    axes[1, 0].set(ylabel="episodes")
    return figure


def plot_learning(steps: np.ndarray, curves: Mapping[str, np.ndarray], optimum: float) -> Figure:
    """Draw each setting's (runs, checkpoints) values: their mean, and a band from worst to best."""
    figure, axes = subplots(size=(7, 3.6))
    for label, runs in curves.items():
        axes.plot(steps, runs.mean(axis=0), label=label)
        axes.fill_between(steps, runs.min(axis=0), runs.max(axis=0), alpha=0.15)
    axes.axhline(optimum, color="black", linestyle="--", label="planned optimum")
    axes.set(xlabel="steps of experience", ylabel="the policy's true value at the start")
    figure.legend(loc="outside right center")
    return figure
