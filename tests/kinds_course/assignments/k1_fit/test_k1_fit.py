import numpy as np

from labgrade.testing import exercise, weight


@exercise("scale")
@weight(5)
def test_forward(student, draw, expect):
    """Each entry is scaled."""
    expect(student.forward(draw.normal(4), 1.5))


@exercise("scale")
@weight(5)
def test_backward(student, draw, expect):
    """The gradient sums over the entries."""
    expect(student.backward(draw.normal(4), draw.normal(4)))


@exercise("scale")
@weight(5)
def test_an_empty_input(student, draw, expect):
    """An empty input is refused, and a single entry is not."""
    with expect.raises(ValueError):
        student.forward(np.zeros(0), 2.0)
    expect(student.forward(draw.normal(1), 2.0))


def slope(work, w):
    return work.Line(w).w


def predictions(work, w, x):
    return work.Line(w)(x)


@exercise("Line")
@weight(2)
def test_the_slope_is_kept(student, draw, expect):
    """The slope is kept."""
    expect(student.run(slope, draw.uniform().item()))


@exercise("Line", needs=["scale"])
@weight(3)
def test_a_line_scales(student, draw, expect):
    """A line scales its input."""
    expect(student.run(predictions, 1.5, draw.normal(3)))


@exercise("settings")
@weight(10)
def test_one_step(student, expect, files):
    """One step gets to the best slope."""
    x, y = np.loadtxt(files / "points.csv", delimiter=",", skiprows=1).T
    error = abs(3 - student.best_lr * (x @ y))
    expect.credit(error, baseline=3, target=0, what="the error")
    assert student.steps == 3, "Take 3 steps."


@exercise("fit", needs=["scale", "settings"], seconds=2, memory_mb=400)
@weight(10)
def test_the_fit(student, draw, expect):
    """The slope is found."""
    slope = draw.uniform(low=3, high=4)
    closeness = 1 - abs(student.fit(slope * np.arange(-2, 3)) / slope - 1)
    expect.credit(closeness, baseline=0.4, target=1, what="the closeness")


@exercise("total", seconds=0.2, memory_mb=30)
@weight(5)
def test_total(student, draw, expect):
    """It adds up a long range."""
    expect(student.total(draw.integers(8_000_000, 9_000_000).item()))
