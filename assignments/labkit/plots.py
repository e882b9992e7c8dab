"""Make and show figures, and fall back on the reference solution's."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = Path(__file__).parent / "figures"


def subplots(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 3.5), **options: Any
) -> tuple[Figure, Any]:
    """Like pyplot's `subplots`, but the figure appears only when it is passed to `show`."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained", facecolor="white")
    return figure, figure.subplots(rows, columns, **options)


def show(figure: Figure, name: str | None = None) -> None:
    """Show a figure. `name` is what `show_reference` knows it by."""
    from IPython.display import Image, display

    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=90)
    if name and os.environ.get("LABGRADE_SAVE_FIGURES"):
        (FIGURES / f"{name}.png").write_bytes(png.getvalue())
    display(Image(png.getvalue()))


def show_reference(name: str) -> None:
    """Show the figure that the reference solution gave, so that the questions can be answered."""
    from IPython.display import Image, display

    print("This figure is the reference solution's:")
    display(Image((FIGURES / f"{name}.png").read_bytes()))
