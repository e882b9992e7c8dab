"""Pictures for the embeddings assignment: the worked examples, then the experiments' results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from torch import Tensor

BLUE, ORANGE, GREEN, GREY, PALE = "#0072b2", "#e69f00", "#009e73", "#888888", "#e8e8e8"
PURPLE, RED, SKY = "#cc79a7", "#d55e00", "#56b4e9"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, SKY, GREY, "black")


def _tidy(axes: Axes, **settings: Any) -> None:
    axes.set(**settings)
    axes.spines[["top", "right"]].set_visible(False)


def _box(axes: Axes, x: float, y: float, text: str, colour: str = PALE) -> Any:
    style = {"boxstyle": "round,pad=0.45", "facecolor": colour, "edgecolor": "none"}
    ink = "white" if colour == BLUE else "black"
    return axes.text(x, y, text, ha="center", va="center", color=ink, bbox=style)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], **style: Any) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": GREY, **style})


def context_window() -> Figure:
    """One centre word and its context."""
    figure, axes = subplots(size=(8, 1.6))
    words = ["violin", "bowed", "stringed", "instrument", "with", "four", "strings", "PAD"]
    colours = [PALE, ORANGE, ORANGE, BLUE, ORANGE, ORANGE, PALE, "white"]
    for x, (word, colour) in enumerate(zip(words, colours, strict=True)):
        _box(axes, x, 0, word, colour)
    for x, bend in [(1, 0.35), (2, 0.3), (4, -0.3), (5, -0.35)]:
        _arrow(axes, (3, 0.2), (x, 0.2), connectionstyle=f"arc3,rad={bend}")
    axes.set(
        xlim=(-0.5, 7.5), ylim=(-0.3, 1), title="With a window of 2, this centre gives 4 pairs"
    )
    axes.axis("off")
    return figure


def small_graph() -> Figure:
    """A corner of a graph with several relations, and one missing edge."""
    figure, axes = subplots(size=(7, 2.6))
    places = {"Lyon": (0, 0), "Paris": (0, 2), "France": (2, 2), "city": (2, 0)}
    places |= {"Europe": (4, 2), "municipality": (4, 0)}
    boxes = {name: _box(axes, *place, name) for name, place in places.items()}
    for source, relation, destination, along, colour in [
        ("Paris", "part_of", "France", 0.5, GREY),
        ("France", "part_of", "Europe", 0.5, GREY),
        ("Paris", "instance_of", "city", 0.3, GREY),
        ("Lyon", "instance_of", "city", 0.5, GREY),
        ("city", "is_a", "municipality", 0.45, GREY),
        ("Lyon", "part_of?", "France", 0.7, RED),
    ]:
        start, end = places[source], places[destination]
        ends = {"patchA": boxes[source], "patchB": boxes[destination], "shrinkA": 7, "shrinkB": 7}
        _arrow(axes, start, end, color=colour, linestyle="--" if colour == RED else "-", **ends)
        x, y = np.average([start, end], axis=0, weights=[1 - along, along])
        axes.text(x, y, relation, ha="center", va="center", color=colour, backgroundcolor="white")
    axes.set(xlim=(-0.4, 4.6), ylim=(-0.3, 2.3))
    axes.axis("off")
    return figure


def edge_geometry() -> Figure:
    """The worked example of an edge's score."""
    figure, axes = subplots(size=(4.2, 3.6))
    for start, end, label, place, colour in [
        ((0, 0), (0, 2), r"$\theta_s$", (-0.45, 1.7), BLUE),
        ((0, 0), (3, 0), r"$\theta_d$", (1.6, -0.4), GREY),
        ((3, 0), (3, 4), r"$\theta_r$", (3.15, 2), GREY),
        ((0, 0), (3, 4), r"$\theta_r + \theta_d$", (1.15, 3.2), ORANGE),
    ]:
        _arrow(axes, start, end, color=colour, linewidth=2, shrinkA=0, shrinkB=0)
        axes.text(*place, label, color=colour, size=13)
    _arrow(axes, (0.78, 1.04), (0, 1.3), arrowstyle="-", connectionstyle="arc3,rad=0.2")
    axes.text(0.15, 1.45, "37°")
    _tidy(axes, xlim=(-0.7, 4), ylim=(-0.6, 4.3), aspect="equal", title="cos 37° = 0.8")
    return figure


def two_hinges() -> Figure:
    """The loss of one pair under each sign, for a margin of 0.5."""
    figure, panels = subplots(1, 2, size=(8, 2.8), sharey=True)
    for axes, corners, push, title, colour in [
        (panels[0], ([-1, 0.5, 1], [1.5, 0, 0]), (-0.3, 0.3), "Right: true edges rise", BLUE),
        (panels[1], ([-1, -0.5, 1], [0, 0, 1.5]), (0.3, -0.3), "The slide: true edges sink", RED),
    ]:
        axes.plot(*corners, color=colour, linewidth=2.5)
        _arrow(axes, (push[0], 1.05), (push[1], 0.45), linewidth=2)
        _tidy(axes, title=title, xlabel="the true edge's lead, f(e) − f(e′)")
        axes.set_xticks([-1, -0.5, 0, 0.5, 1])
    panels[0].set_ylabel("loss, with margin 0.5")
    return figure


def chunk_scores() -> Figure:
    """Which pairings of a chunk belong to one of its edges."""
    figure, axes = subplots(size=(6.2, 2.9))
    rows = [".s..", "dpdd", ".s..", ".s.."]
    kinds = {
        "p": ("positive", BLUE),
        "d": ("new destination", ORANGE),
        "s": ("new source", SKY),
        ".": ("", PALE),
    }
    for y, row in enumerate(rows):
        for x, kind in enumerate(row):
            text, colour = kinds[kind]
            axes.bar(x, 0.92, width=0.96, bottom=y - 0.46, color=colour)
            ink = "white" if kind == "p" else "black"
            axes.text(x, y, text, ha="center", va="center", color=ink, size=9)
    axes.set_xticks(range(4), [f"$d_{i}$" for i in range(4)])
    axes.set_yticks(range(4), [f"$s_{i}$" for i in range(4)])
    axes.set(ylim=(3.5, -0.5), title="Edge 1 of a chunk of 4 gets 6 negatives", frame_on=False)
    return figure


def ranking_example() -> Figure:
    """The worked example of a filtered rank."""
    figure, axes = subplots(size=(6.5, 2.6))
    names = ["Europe", "Spain", "France", "Italy", "cheese"]
    notes = ["also true:\nfiltered out", "ahead", "target", "tied", "behind"]
    colours = [PALE, ORANGE, BLUE, ORANGE, GREY]
    axes.bar_label(axes.bar(names, [0.9, 0.8, 0.6, 0.6, 0.1], color=colours), notes, padding=2)
    _tidy(axes, ylim=(0, 1.2), ylabel="score", title="(Lyon, part_of, ?)")
    return figure


def visit_matrix(visited: Tensor) -> Figure:
    """The first users of a (users, pages) matrix, with the most visited pages on the left."""
    figure, axes = subplots(size=(8, 2.8))
    matrix = visited.cpu().numpy()
    axes.imshow(matrix[:70, np.argsort(-matrix.sum(axis=0))], cmap="Greys", interpolation="none")
    title = f"{matrix.mean():.1%} of the cells are visits. Which blanks should be?"
    axes.set(xlabel="pages, most visited first", ylabel="users", title=title)
    return figure


def compare_scores(expected: Any, got: Any) -> Figure:
    """Two matrices of cosines, side by side. Infinite cells are black."""
    figure, panels = subplots(1, 2, size=(8, 2.6), sharey=True)
    for axes, scores, title in zip(panels, (expected, got), ("expected", "yours"), strict=True):
        image = axes.imshow(np.asarray(scores), cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set(title=title, facecolor="black", xticks=[], yticks=[])
    figure.colorbar(image, ax=panels, label="score (black: not finite)")
    return figure


def word_map(vectors: Mapping[str, Tensor], groups: Sequence[Sequence[str]]) -> Figure:
    """The words' directions, projected on their first two principal components."""
    figure, axes = subplots(size=(8, 5.5))
    points = np.array([vector.tolist() for vector in vectors.values()])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points -= points.mean(axis=0)
    flat = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
    places = dict(zip(vectors, flat / np.ptp(flat, axis=0), strict=True))
    labels: list[np.ndarray] = []
    for group, colour in zip(groups, COLOURS * len(groups), strict=False):
        for word in group:
            label = places[word] + (0.015, 0)
            while any((abs(label - other) < (0.1, 0.03)).all() for other in labels):
                label = label - (0, 0.01)
            labels.append(label)
            axes.plot(*places[word], "o", color=colour, markersize=4)
            axes.plot(*np.transpose([places[word], label]), color=colour, linewidth=0.4)
            axes.text(label[0], label[1], word, color=colour, va="center")
    axes.margins(0.08)
    _tidy(axes, xticks=[], yticks=[], title="The colours are ours; the positions were learned")
    return figure


def word_lists(lists: Mapping[str, Sequence[str]], title: str) -> Figure:
    """One line for each heading and its words."""
    figure, axes = subplots(size=(8, 0.5 + 0.27 * len(lists)))
    for y, (heading, words) in enumerate(lists.items()):
        axes.text(0.13, y, heading, ha="right", va="center", weight="bold")
        axes.text(0.15, y, ", ".join(words), va="center")
    axes.set(ylim=(len(lists) - 0.5, -0.7), title=title)
    axes.axis("off")
    return figure


def score_curves(runs: Mapping[str, Sequence[tuple[float, float, float]]]) -> Figure:
    """For each run and step: the loss, and the mean scores of true and of corrupted edges."""
    figure, panels = subplots(1, 1 + len(runs), size=(10, 3))
    styles = [{"color": GREEN, "linewidth": 4}, {"color": "black", "linewidth": 1}]
    for axes, (name, steps), style in zip(panels[1:], runs.items(), styles, strict=True):
        loss, true, corrupted = np.transpose(steps)
        panels[0].plot(loss, label=name, **style)
        axes.plot(true, color=BLUE, label="true edges")
        axes.plot(corrupted, color=ORANGE, label="corrupted edges")
        _tidy(axes, title=name, xlabel="step", ylabel="mean score", ylim=(-1.05, 1.05))
    _tidy(panels[0], title="loss", xlabel="step", ylim=(0, None))
    for axes in panels[:2]:
        axes.legend(frameon=False)
    return figure


def bars(results: Mapping[str, Mapping[str, float]], title: str) -> Figure:
    """Grouped bars of `results[method][measure]`, each a number from 0 to 1."""
    measures = list(next(iter(results.values())))
    figure, axes = subplots(size=(max(7, 2.3 * len(measures)), 3.6))
    width = 0.84 / len(results)
    for i, (method, figures) in enumerate(results.items()):
        x = np.arange(len(measures)) + (i - (len(results) - 1) / 2) * width
        heights = [figures[measure] for measure in measures]
        drawn = axes.bar(x, heights, width, label=method, color=COLOURS[i % len(COLOURS)])
        axes.bar_label(drawn, fmt="%.2f", size=9)
    axes.set_xticks(range(len(measures)), measures)
    axes.margins(y=0.1)
    _tidy(axes, title=title)
    figure.legend(loc="outside lower center", ncols=len(results), frameon=False)
    return figure
