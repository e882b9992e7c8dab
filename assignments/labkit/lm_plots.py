"""Pictures and plots for the masked language models."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from labkit.plots import subplots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLAIN, GREY, BLUE, ORANGE = "#f4f4f4", "#d0d0d0", "#b5d7f0", "#ffc680"
PURPLE, GREEN, RED = "#d9bff0", "#b2e2b2", "#d62728"
UNSCORED = -100


def _box(
    axes: Any, column: int, row: float, text: object, colour: str, edge: str = "white"
) -> None:
    from matplotlib.patches import Rectangle

    corner = (column - 0.46, row - 0.4)
    axes.add_patch(Rectangle(corner, 0.92, 0.8, facecolor=colour, edgecolor=edge, linewidth=2))
    axes.text(column, row, str(text), ha="center", va="center", fontsize=9)


def _canvas(names: Mapping[float, str], columns: int, extra: float = 0.2) -> tuple[Figure, Any]:
    """Return bare axes for rows of boxes. `names` labels each row, by its height."""
    figure, axes = subplots(size=(1.2 + 0.74 * columns, extra + 0.36 * (max(names) + 1)))
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(max(names) + 0.5, -0.5), xticks=[], frame_on=False)
    axes.set_yticks(list(names), list(names.values()))
    axes.tick_params(length=0)
    return figure, axes


def draw_rows(rows: Mapping[str, Sequence[object]], colours: Sequence[str]) -> Figure:
    """Draw named rows of boxes, with one colour for each column."""
    figure, axes = _canvas(dict(enumerate(rows)), len(colours))
    for row, cells in enumerate(rows.values()):
        for column, cell in enumerate(cells):
            _box(axes, column, row, cell, colours[column])
    return figure


def draw_contexts() -> Figure:
    """Show what each kind of language model may read when it predicts a word."""
    words = ["a", "large", "?", "that", "cannot", "fly"]
    figure, axes = _canvas({0: "left to right", 1: "masked"}, len(words), extra=0.5)
    for column, word in enumerate(words):
        colour = ORANGE if word == "?" else BLUE
        _box(axes, column, 0, *((word, colour) if column <= 2 else ("", GREY)))
        _box(axes, column, 1, word, colour)
    axes.set_title("What the model reads (blue) to predict a word (orange)", fontsize=10)
    return figure


def draw_heads() -> Figure:
    """Show which features of which token go to which head."""
    figure, panels = subplots(1, 3, size=(8.5, 2.1), width_ratios=[2, 1, 1])
    views = {"projected: (L, D) = (3, 4)": [0, 1, 2, 3], "head 0": [0, 1], "head 1": [2, 3]}
    for axes, (title, features) in zip(panels, views.items(), strict=True):
        for token in range(3):
            for column, feature in enumerate(features):
                _box(axes, column, token, 4 * token + feature, BLUE if feature < 2 else ORANGE)
        axes.set(xlim=(-0.5, len(features) - 0.5), ylim=(2.5, -0.5), xticks=[], frame_on=False)
        axes.set_yticks(range(3), [f"token {token}" for token in range(3)])
        axes.tick_params(length=0)
        axes.set_title(title, fontsize=10)
    return figure


def draw_attention(weights: Any, words: Sequence[str]) -> Figure:
    """Draw an (L, L) table of attention weights."""
    figure, axes = subplots(size=(4.2, 3.2))
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
    for (row, column), weight in np.ndenumerate(np.asarray(weights)):
        axes.text(column, row, f"{weight:g}", ha="center", va="center")
    axes.set_xticks(range(len(words)), words)
    axes.set_yticks(range(len(words)), words)
    axes.set(xlabel="key: the token that is read", ylabel="query: the token that reads")
    return figure


def draw_masking(
    tokens: Any, inputs: Any, labels: Any, words: Sequence[str], special_ids: Collection[int]
) -> Figure:
    """Highlight what masking did to up to three sentences, those that break a rule first."""
    from matplotlib.patches import Patch

    tokens, inputs, labels = (np.asarray(table) for table in (tokens, inputs, labels))
    scored, changed = labels != UNSCORED, inputs != tokens
    hidden = inputs == words.index("[MASK]")
    is_special = np.isin([tokens, inputs], list(special_ids))
    broken = np.where(scored, (labels != tokens) | is_special[0] | is_special[1] & ~hidden, changed)
    colours = np.select([changed & hidden, changed, scored], [ORANGE, PURPLE, GREEN], PLAIN)
    shown = np.argsort(~broken.any(axis=1), kind="stable")[:3]

    def spell(token: float) -> str:
        return words[int(token)] if 0 <= token < len(words) else f"{token:g}"

    tables = {"tokens": tokens, "inputs": inputs, "labels": labels}
    names = {3.6 * n + line: name for n in range(len(shown)) for line, name in enumerate(tables)}
    figure, axes = _canvas(names, tokens.shape[1], extra=0.6)
    for n, row in enumerate(shown):
        for column in range(tokens.shape[1]):
            style = colours[row, column], RED if broken[row, column] else "white"
            _box(axes, column, 3.6 * n, spell(tokens[row, column]), PLAIN)
            _box(axes, column, 3.6 * n + 1, spell(inputs[row, column]), *style)
            _box(axes, column, 3.6 * n + 2, spell(labels[row, column]), *style)
    key = {"masked": ORANGE, "replaced": PURPLE, "selected but kept": GREEN}
    patches = [Patch(facecolor=colour, label=name) for name, colour in key.items()]
    if broken.any():
        patches.append(Patch(facecolor="white", edgecolor=RED, label="breaks a rule"))
    figure.legend(handles=patches, loc="outside lower center", ncols=4, frameon=False)
    return figure


def draw_tables(expected: Any, got: Any) -> Figure:
    """Draw two tables of integers side by side, with the differences outlined."""
    expected, got = np.asarray(expected), np.asarray(got)
    rows, columns = expected.shape
    size = (0.9 * columns + 1, 0.4 * rows + 0.5)
    figure, panels = subplots(1, 2, size=size, gridspec_kw={"wspace": 0.12})
    for axes, title, table in zip(panels, ("expected", "yours"), (expected, got), strict=True):
        for (row, column), value in np.ndenumerate(table):
            edge = "white" if value == expected[row, column] else RED
            _box(axes, column, row, value, PLAIN, edge)
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), title=title)
        axes.set_axis_off()
    return figure


def _plot_losses(axes: Any, curves: Mapping[str, Sequence[float]]) -> None:
    for name, losses in curves.items():
        window = max(1, len(losses) // 50)
        smooth = np.convolve(losses, np.ones(window) / window, mode="valid")
        axes.plot(np.arange(len(smooth)) + window, smooth, label=name)
    axes.set(xlabel="step", ylabel="training loss (nats, smoothed)")


def _plot_bars(axes: Any, groups: Mapping[str, Mapping[str, float]], chance: float) -> None:
    """Draw `groups[group][method]`, a share between 0 and 1, as percentages."""
    methods = list(next(iter(groups.values())))
    width = 0.8 / len(methods)
    for index, method in enumerate(methods):
        centres = np.arange(len(groups)) - 0.4 + (index + 0.5) * width
        heights = [100 * scores[method] for scores in groups.values()]
        axes.bar_label(axes.bar(centres, heights, width, label=method), fmt="%.1f", fontsize=9)
    axes.axhline(100 * chance, color="black", linestyle=":", label="chance")
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set_ylim(0, 105)
    axes.legend(ncols=2, loc="upper left", fontsize=9, frameon=False)


def plot_pretraining(losses: Sequence[float], baseline: float) -> Figure:
    figure, axes = subplots()
    _plot_losses(axes, {"masked language model": losses})
    axes.axhline(baseline, color="black", linestyle=":", label="word frequencies alone")
    axes.legend()
    return figure


def plot_few_shot(accuracy: Mapping[int, Mapping[str, float]], chance: float) -> Figure:
    figure, axes = subplots()
    _plot_bars(axes, {str(shots): scores for shots, scores in accuracy.items()}, chance)
    axes.set(xlabel="labelled examples of each class", ylabel="test accuracy (%)")
    return figure


def plot_retrieval(
    curves: Mapping[str, Sequence[float]], accuracy: Mapping[str, float], candidates: int
) -> Figure:
    figure, (left, right) = subplots(1, 2, size=(9, 3.5))
    _plot_losses(left, curves)
    left.legend()
    _plot_bars(right, {f"among {candidates:,} English sentences": accuracy}, 1 / candidates)
    right.set_ylabel("translation found (%)")
    return figure


def plot_transfer(accuracy: Mapping[str, Mapping[str, float]], chance: float) -> Figure:
    figure, axes = subplots()
    _plot_bars(axes, accuracy, chance)
    axes.set(xlabel="language of the test sentences", ylabel="balanced accuracy (%)")
    axes.set_title("A classifier trained on English alone", fontsize=10)
    return figure


def plot_costs(
    lengths: Sequence[int], costs: Mapping[str, Sequence[tuple[float, float]]]
) -> Figure:
    figure, panels = subplots(1, 2, size=(9, 3.5))
    units = ("forward pass (ms)", "kept for the backward pass (MB)")
    for index, (axes, unit) in enumerate(zip(panels, units, strict=True)):
        for name, pairs in costs.items():
            axes.loglog(lengths, [pair[index] for pair in pairs], "o-", label=name)
        axes.set_xticks(lengths, [str(length) for length in lengths])
        axes.set_xticks([], minor=True)
        axes.set(xlabel="sequence length", ylabel=unit)
        axes.grid(alpha=0.3)
    panels[0].legend()
    return figure


def plot_sizes(parameters: Mapping[str, float]) -> Figure:
    """Draw parameter counts on a log scale, with the first one highlighted."""
    figure, axes = subplots(size=(7, 3.2))
    colours = [ORANGE] + [BLUE] * (len(parameters) - 1)
    bars = axes.barh(list(parameters), list(parameters.values()), color=colours, log=True)
    texts = [f"{n / 1e9:.3g} B" if n >= 1e9 else f"{n / 1e6:.3g} M" for n in parameters.values()]
    axes.bar_label(bars, texts, padding=3)
    axes.set(xlabel="parameters", xlim=(1e5, 1e12))
    axes.invert_yaxis()
    return figure
