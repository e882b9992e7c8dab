import pytest

from labgrade.testing import exercise, weight


@exercise("settings")
@weight(10)
def test_the_step_size(student, expect):
    """The step size is the inverse of the curvature."""
    expect(student.best_lr)


@exercise("scale")
@weight(5)
@pytest.mark.parametrize("w", [-1.5, 0.25])
def test_forward(student, draw, expect, w):
    """A matrix is scaled too."""
    expect(student.forward(draw.normal(2, 3), w))


@exercise("total")
@weight(5)
def test_a_short_range(student, expect):
    """It adds up a short range."""
    expect(student.total(7))
