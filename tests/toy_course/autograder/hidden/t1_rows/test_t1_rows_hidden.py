import torch

from labgrade.testing import exercise, weight

SECRET_MARKER = 31337.0


@exercise("centre")
@weight(10)
def test_centre_far_from_zero(student, expect):
    """Large means go too."""
    expect(student.centre(torch.tensor([[SECRET_MARKER, SECRET_MARKER + 2]])))


@exercise("hinge")
@weight(10)
def test_other_margins(student, draw, expect):
    """The margin is the one given."""
    expect(student.hinge(draw.normal(4, 3), 2.0))
