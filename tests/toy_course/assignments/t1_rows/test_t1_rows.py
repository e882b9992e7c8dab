import torch

from labgrade.testing import exercise, weight


@exercise("centre")
@weight(10)
def test_centre(student, draw, expect):
    """Each row loses its own mean."""
    expect(student.centre(draw.normal(3, 5)))
    expect.unchanged()


@exercise("whiten", needs=["centre"], bans=["layer_norm"])
@weight(10)
def test_whiten(student, draw, expect):
    """Each row gets unit variance."""
    expect(student.whiten(draw.normal(2, 4)))


@exercise("hinge")
@weight(15)
def test_hinge(student, draw, expect):
    """Shortfalls from the margin add up."""
    expect(student.hinge(draw.normal(7), 0.5))


def gradient(work, x):
    return torch.autograd.grad(work.hinge(x.requires_grad_(), 0.5), x)[0]


@exercise("hinge")
@weight(5)
def test_hinge_gradient(student, draw, expect):
    """Only shortfalls have a gradient."""
    expect(student.run(gradient, draw.normal(12)), what="the gradient")
