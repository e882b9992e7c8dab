"""Hidden tests for assignment 4: other sizes, extreme settings and edge cases."""

import torch
from test_a4_distillation import (
    ROUGHLY,
    batch,
    distributions,
    examples,
    expect_no_graph,
    expect_only_the_student_learns,
    expect_the_same_training,
    flat,
    loss_gradients,
    models,
    train,
    without_autograd,
)
from torch import nn

from labgrade.testing import exercise, weight


def huge(draw, *shape):
    """Return logits whose rows sit near +990 and -990 in turn."""
    offsets = torch.tensor([990.0, -990.0]).repeat(shape[-2])[: shape[-2], None]
    return draw.uniform(*shape, low=-3, high=3) + offsets


@exercise("soft_targets")
@weight(2)
def test_soft_targets_of_any_shape_and_scale(student, draw, expect):
    """Any number of leading axes works, as do temperatures below 1 and huge logits."""
    expect(student.soft_targets(draw.normal(7), 0.4))
    expect(student.soft_targets(3 * draw.normal(2, 1, 3, 6), 20.0))
    expect(student.soft_targets(huge(draw, 3, 5), 0.5), **ROUGHLY)
    expect(student.soft_targets(draw.uniform(2, 9, low=-1000, high=1000), 300.0))


@exercise("entropy")
@weight(2)
def test_entropy_of_any_shape(student, draw, expect):
    """A single distribution gives a scalar, and zeros and tiny probabilities may be anywhere."""
    expect(student.entropy(distributions(draw, 7)))
    rows = distributions(draw, 3, 1, 6) ** 4 * torch.tensor([0, 1, 1e-3, 0, 1, 1])
    expect(student.entropy(rows / rows.sum(dim=-1, keepdim=True)), atol=1e-4)


@exercise("kl_divergence")
@weight(2)
def test_kl_of_any_shape_and_scale(student, draw, expect):
    """One row gives a scalar, equal distributions give 0, and sharp ones stay finite."""
    expect(student.kl_divergence(draw.normal(7), 2 * draw.normal(7)))
    same = draw.normal(1, 6)
    expect(student.kl_divergence(same, same + 3), equals=[0.0])
    sharp = draw.uniform(2, 5, 8, low=-1000, high=1000)
    expect(student.kl_divergence(sharp[0], sharp[1]), **ROUGHLY)


@exercise("distillation_loss")
@weight(2)
def test_loss_at_extreme_settings(student, draw, expect):
    """The loss is right at either end of alpha, when hot or cold, and for a batch of one."""
    for rows, temperature, alpha in [(7, 5.0, 0.0), (6, 8.0, 1.0), (1, 0.5, 0.3), (3, 1.0, 0.9)]:
        expect(student.distillation_loss(*batch(draw, rows, 10), temperature, alpha), atol=1e-4)


@exercise("distillation_loss")
@weight(2)
def test_loss_gradient_at_extreme_settings(student, draw, expect):
    """The gradient is right for either term alone, and for a teacher that is certain."""
    *logits, labels = batch(draw, 5, 7)
    for alpha in (1.0, 0.0):
        gradients = student.run(loss_gradients, "distillation_loss", *logits, (labels, 4.0, alpha))
        expect_only_the_student_learns(expect, gradients)
    learner, _, labels = batch(draw, 2, 6)
    certain = torch.stack([draw.permutation(6), draw.permutation(6)]) * 400.0 - 1000
    arguments = learner, certain, (labels, 1.5, 0.2)
    gradients = student.run(loss_gradients, "distillation_loss", *arguments)
    expect_only_the_student_learns(expect, gradients)


@exercise("distillation_step")
@weight(2)
def test_steps_with_momentum_on_images(student, draw, expect):
    """Every call sets the modes and leaves the update to the optimiser, whatever the inputs."""
    weights, batches = models(draw, 6, 4), examples(draw, 3, (8, 1, 2, 3), 4)
    run = student.run(train, weights, batches, 1.5, 0.8, wrong_mode="both models", momentum=0.5)
    expect_the_same_training(expect, run)


@exercise("distillation_step")
@weight(1)
def test_steps_at_either_end_of_alpha(student, draw, expect):
    """The step can learn from the labels alone, and from the teacher alone, with no graph."""
    for alpha in (0.0, 1.0):
        run = student.run(train, models(draw, 3, 6), examples(draw, 2, (7, 3), 6), 2.5, alpha)
        expect_the_same_training(expect, run)
        expect_no_graph(expect, run)


@exercise("ensemble_targets")
@weight(2)
def test_ensembles_of_any_size(student, draw, expect):
    """One member, one example and many members all work."""
    expect(student.ensemble_targets(2 * draw.normal(1, 4, 6), 3.0))
    expect(student.ensemble_targets(2 * draw.normal(7, 1, 4), 0.5))
    expect(student.ensemble_targets(huge(draw, 4, 3, 5), 1.25), **ROUGHLY)


@exercise("soft_loss_gradient")
@weight(2)
def test_gradient_at_extreme_settings(student, draw, expect):
    """The formula is exact when hot or cold, and for a batch of one."""
    for rows, temperature in [(1, 0.5), (6, 12.0)]:
        learner, teacher, _ = batch(draw, rows, 7)
        expect(student.run(without_autograd, learner, teacher, temperature))


@exercise("logit_matching_loss")
@weight(2)
def test_logit_matching_ignores_each_rows_offset(student, draw, expect):
    """A constant added to one example's logits changes nothing, in a batch of any size."""
    learner, teacher, _ = batch(draw, 6, 2)
    expect(student.logit_matching_loss(learner + 5 * draw.normal(6, 1), teacher))
    expect(student.logit_matching_loss(*batch(draw, 1, 9)[:2]))


def cut_blocks(work, states):
    """Cut a student from frozen blocks with nested parameters and buffers, then overwrite it."""
    teacher = nn.ModuleList(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)) for _ in states)
    for block, state in zip(teacher, states, strict=True):
        block.load_state_dict(block.state_dict() | state)
    layers = work.every_second_layer(teacher.requires_grad_(False))
    copied = flat(layers.state_dict().values())
    learns = [parameter.requires_grad for parameter in layers.parameters()]
    for tensor in layers.state_dict().values():
        tensor.zero_()
    return copied, learns, flat(teacher.state_dict().values())


@exercise("every_second_layer")
@weight(2)
def test_nested_layers_are_copied_whole(student, draw, expect):
    """Nested parameters and buffers are copied too, from a teacher of any depth."""
    shapes = {"0.weight": (3, 2), "0.bias": (3,), "1.weight": (3,), "1.running_mean": (3,)}
    for depth in (1, 2, 9):
        states = [draw.weights(shapes) for _ in range(depth)]
        copied, learns, teacher = student.run(cut_blocks, states)
        expect(copied, what="the student's state")
        expect(learns, what="requires_grad in the student")
        expect(teacher, what="the teacher's state afterwards")


@exercise("cosine_loss")
@weight(3)
def test_cosine_loss_with_padding_anywhere(student, draw, expect):
    """Padding may lead, interrupt or fill a sentence, or be absent; lengths do not matter."""
    is_token = torch.tensor([[0, 0, 1, 1, 1], [0, 0, 0, 0, 0], [1, 0, 1, 0, 0]]).bool()
    expect(student.cosine_loss(0.3 * draw.normal(3, 5, 7), 30 * draw.normal(3, 5, 7), is_token))
    everything = torch.ones(1, 6, dtype=torch.bool)
    expect(student.cosine_loss(draw.normal(1, 6, 4), draw.normal(1, 6, 4), everything))


@exercise("masked_distillation_loss")
@weight(3)
def test_masked_loss_with_uneven_blanks(student, draw, expect):
    """Sentences may have many blanks or none, and alpha may be 0 or 1."""
    uneven = torch.tensor([[6, 0, 0, 3], [-100, -100, -100, -100], [-100, -100, 1, -100]])
    for labels, alpha in [(uneven, 1.0), (uneven, 0.0), (draw.integers(0, 7, 1, 5), 0.35)]:
        logits = draw.normal(*labels.shape, 7), 3 * draw.normal(*labels.shape, 7)
        expect(student.masked_distillation_loss(*logits, labels, 4.0, alpha))
