"""Pictures and plots for the distillation assignment. They draw numbers, and derive none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.fashion import CLASSES
from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from torch import Tensor

TEACHER, STUDENT, BASELINE = "#e69f00", "#0072b2", "#999999"


def _box(axes: Any, x: float, y: float, text: str, colour: str) -> Any:
    style = {"boxstyle": "round,pad=0.5", "facecolor": colour + "30", "edgecolor": colour}
    return axes.text(x, y, text, ha="center", va="center", bbox=style)


def _arrow(axes: Any, start: Any, end: Any) -> None:
    ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    style = {"arrowstyle": "->", "shrinkA": 3, "shrinkB": 3, **ends}
    axes.annotate("", end.get_position(), start.get_position(), arrowprops=style)


def temperature_picture() -> Figure:
    """Draw the worked example's targets at three temperatures, beside its label."""
    panels = {
        "the label": [1, 0, 0],
        "T = 1": [0.844, 0.114, 0.042],
        "T = 2": [0.629, 0.231, 0.140],
        "T = 4": [0.481, 0.292, 0.227],
    }
    figure, row = subplots(1, 4, size=(9, 2.3), sharey=True)
    for axes, (title, heights) in zip(row, panels.items(), strict=True):
        colour = TEACHER if title.startswith("T") else BASELINE
        axes.bar_label(axes.bar(["shirt", "coat", "bag"], heights, color=colour), fmt="%.3f")
        axes.set(title=title, ylim=(0, 1.15))
    return figure


def loss_picture() -> Figure:
    """Draw what feeds the two terms of the distillation loss."""
    figure, axes = subplots(size=(8, 2.8))
    axes.set(xlim=(-0.4, 3.4), ylim=(-0.4, 2.4))
    axes.axis("off")
    image = _box(axes, 0, 1.5, "image", BASELINE)
    teacher = _box(axes, 1, 2, "teacher\n(stays fixed)", TEACHER)
    student = _box(axes, 1, 1, "student\n(learns)", STUDENT)
    label = _box(axes, 1, 0, "label", BASELINE)
    soft = _box(axes, 2.1, 1.5, "soft loss\nat temperature T", TEACHER)
    hard = _box(axes, 2.1, 0.5, "hard loss\nat temperature 1", BASELINE)
    total = _box(axes, 3.1, 1, "weighted\nsum", STUDENT)
    for start, ends in [
        (image, [teacher, student]),
        (teacher, [soft]),
        (student, [soft, hard]),
        (label, [hard]),
        (soft, [total]),
        (hard, [total]),
    ]:
        for end in ends:
            _arrow(axes, start, end)
    return figure


def layers_picture() -> Figure:
    """Draw which of six teacher layers a student starts from."""
    figure, axes = subplots(size=(8, 1.8))
    axes.set(xlim=(-1.2, 5.5), ylim=(-0.4, 1.4))
    axes.axis("off")
    axes.text(-1.1, 1, "teacher", va="center")
    axes.text(-1.1, 0, "student", va="center")
    layers = [_box(axes, x, 1, f"layer {x}", TEACHER) for x in range(6)]
    for number, x in enumerate([0, 2, 4]):
        _arrow(axes, layers[x], _box(axes, x, 0, f"layer {number}", STUDENT))
    return figure


def positions_picture() -> Figure:
    """Draw which positions of a padded batch count in each of DistilBERT's losses."""
    sentences = ["the [MASK] sat on [MASK]", "dogs [MASK] [PAD] [PAD] [PAD]"]
    panels = {
        "cosine loss: every real token": ["xxxxx", "xx..."],
        "masked-LM distillation: the selected positions": [".x..x", ".x..."],
    }
    figure, row = subplots(1, 2, size=(10, 1.6))
    for axes, (title, marks) in zip(row, panels.items(), strict=True):
        axes.set(title=title, xlim=(-0.6, 4.6), ylim=(1.5, -0.5))
        axes.axis("off")
        for y, sentence in enumerate(sentences):
            for x, word in enumerate(sentence.split()):
                _box(axes, x, y, word, STUDENT if marks[y][x] == "x" else "#ffffff")
    return figure


def compare_distributions(expected: Any, got: Any) -> Figure:
    """Draw the first three rows of two batches of probabilities, class by class."""
    wanted, yours = (np.asarray(rows).reshape(-1, np.shape(rows)[-1]) for rows in (expected, got))
    figure, grid = subplots(1, min(3, len(wanted)), size=(8, 2.3), sharey=True, squeeze=False)
    classes = np.arange(wanted.shape[1])
    for number, axes in enumerate(grid[0]):
        axes.bar(classes - 0.2, wanted[number], 0.4, color=BASELINE, label="expected")
        axes.bar(classes + 0.2, yours[number], 0.4, color=STUDENT, label="yours")
        axes.set(title=f"row {number}", xlabel="class", xticks=classes)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


def plot_soft_targets(
    images: Tensor,
    labels: Tensor,
    targets: Mapping[int, Tensor],
    entropies: Mapping[int, float],
) -> Figure:
    """Plot each image's targets, a column for each temperature."""
    figure, grid = subplots(len(images), 1 + len(targets), size=(11, 1.2 + 1.3 * len(images)))
    for number, (row, label) in enumerate(zip(grid, labels.tolist(), strict=True)):
        row[0].imshow(images[number, 0].cpu(), cmap="gray_r")
        row[0].set(xticks=[], yticks=[], ylabel=CLASSES[label])
        colours = [STUDENT if other == label else TEACHER for other in range(len(CLASSES))]
        for axes, (temperature, rows) in zip(row[1:], targets.items(), strict=True):
            axes.bar(CLASSES, rows[number].tolist(), color=colours)
            axes.set(ylim=(0, 1), yticks=[0, 1])
            axes.tick_params("x", rotation=90, labelsize=8, labelbottom=number == len(grid) - 1)
            if number == 0:
                title = f"T = {temperature}\nmean entropy {entropies[temperature]:.2f}"
                axes.set_title(title, fontsize=10)
    return figure


def plot_students(accuracies: Mapping[str, Sequence[float]], teacher: float) -> Figure:
    """Plot each run as a dot and label each arm's mean, with the teacher as a line."""
    figure, axes = subplots(size=(8, 3))
    for y, (name, runs) in enumerate(accuracies.items()):
        colour = STUDENT if "distilled" in name else BASELINE
        axes.plot(runs, [y] * len(runs), "o", color=colour, markersize=9, alpha=0.7)
        axes.text(np.mean(runs), y - 0.2, f"{np.mean(runs):.1f}", ha="center")
    axes.axvline(teacher, color=TEACHER, label=f"teacher, {teacher:.1f}")
    axes.set_yticks(range(len(accuracies)), list(accuracies))
    axes.set(xlabel="test accuracy (%)", ylim=(len(accuracies) - 0.5, -0.6))
    axes.legend(loc="lower left")
    return figure


def plot_costs(costs: Mapping[str, tuple[int, float, float]]) -> Figure:
    """Plot accuracy against size and latency, from (parameters, milliseconds, accuracy)."""
    figure, (left, right) = subplots(1, 2, size=(10, 3.3), sharey=True)
    for name, (parameters, milliseconds, accuracy) in costs.items():
        marker = "o" if "student" in name else "s"
        left.plot(parameters, accuracy, marker, markersize=9)
        right.plot(milliseconds, accuracy, marker, markersize=9, label=name)
    left.set(xscale="log", xlim=(1e4, 1e6), xlabel="parameters", ylabel="test accuracy (%)")
    right.set(xscale="log", xlabel="milliseconds for 250 images")
    figure.legend(loc="outside right center")
    return figure


def plot_omitted(accuracies: Mapping[str, Sequence[float]]) -> Figure:
    """Plot each student's accuracy on every class."""
    figure, axes = subplots(size=(10, 3.5))
    colours = [BASELINE, STUDENT, "#56b4e9"]
    for number, (name, heights) in enumerate(accuracies.items()):
        places = np.arange(len(CLASSES)) + 0.28 * (number - 1)
        bars = axes.bar(places, heights, 0.28, color=colours[number], label=name)
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(CLASSES)), CLASSES)
    axes.get_xticklabels()[CLASSES.index("dress")].set_fontweight("bold")
    axes.set(ylabel="test accuracy (%)", ylim=(0, 105))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def plot_gradients(
    temperatures: Sequence[float], norms: Mapping[str, Sequence[float]], gaps: Sequence[float]
) -> Figure:
    """Plot the soft loss's gradient against T: its length, and its distance from the limit."""
    figure, (left, right) = subplots(1, 2, size=(9, 3.3))
    for (name, values), colour in zip(norms.items(), [STUDENT, BASELINE], strict=True):
        left.loglog(temperatures, values, "o-", color=colour, label=name)
    left.set(xlabel="temperature", ylabel="length of the gradient")
    left.legend()
    right.loglog(temperatures, gaps, "o-", color=STUDENT)
    right.set(xlabel="temperature", ylabel="relative distance from\nlogit matching's gradient")
    return figure


def plot_starts(
    steps: Sequence[int],
    accuracies: Mapping[str, Sequence[float]],
    distances: Mapping[str, Sequence[float]],
    teacher: float,
) -> Figure:
    """Plot two students' accuracy and cosine loss against the length of their training."""
    figure, (left, right) = subplots(1, 2, size=(9, 3.3))
    ticks = [str(count) for count in steps]
    for name, colour in zip(accuracies, [BASELINE, STUDENT], strict=True):
        left.plot(ticks, accuracies[name], "o-", color=colour, label=name)
        right.plot(ticks, distances[name], "o-", color=colour)
    left.axhline(teacher, color=TEACHER, label="teacher, 4 layers")
    left.set(xlabel="steps of distillation", ylabel="test accuracy (%)")
    left.legend()
    right.set(xlabel="steps of distillation", ylabel="cosine loss to the teacher", ylim=(0, None))
    return figure
