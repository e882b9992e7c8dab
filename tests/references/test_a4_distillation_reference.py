"""The distillation references against torch's own losses, SciPy, autograd and stated values."""

import copy

import pytest
import torch
import torch.nn.functional as F
from scipy import special, stats
from torch import nn
from torch.testing import assert_close

from labkit import distillation as kit


@pytest.fixture
def a4(reference):
    torch.manual_seed(0)
    return reference("a4_distillation")


def logits(*shape):
    return 3 * torch.randn(*shape, dtype=torch.float64)


def torch_loss(student, teacher, labels, temperature, alpha):
    log_q, p = F.log_softmax(student / temperature, 1), F.softmax(teacher / temperature, 1)
    soft = F.kl_div(log_q, p, reduction="batchmean") * temperature**2
    return alpha * soft + (1 - alpha) * F.cross_entropy(student, labels)


def test_targets_entropy_and_divergence_match_scipy(a4):
    v, z = logits(2, 3, 4, 7)
    p, q = special.softmax(v.numpy() / 2.5, axis=-1), special.softmax(z.numpy() / 2.5, axis=-1)
    assert_close(a4.soft_targets(v, 2.5).numpy(), p)
    assert_close(a4.entropy(torch.from_numpy(p)).numpy(), stats.entropy(p, axis=-1))
    assert_close(a4.kl_divergence(v / 2.5, z / 2.5).numpy(), stats.entropy(p, q, axis=-1))
    assert_close(a4.ensemble_targets(v, 2.5).numpy(), p.mean(axis=0))


@pytest.mark.parametrize(("temperature", "alpha"), [(1, 0), (0.5, 0.3), (4, 0.9), (20, 1)])
def test_loss_matches_torchs_losses(a4, temperature, alpha):
    arguments = *logits(2, 5, 7), torch.randint(7, (5,)), temperature, alpha
    assert_close(a4.distillation_loss(*arguments), torch_loss(*arguments))


def test_the_notebooks_worked_examples(a4):
    z, v, y = torch.tensor([[1.0, 2, 0]]), torch.tensor([[3.0, 1, 0]]), torch.tensor([0])
    s, t = torch.tensor([[[1.0, 0], [3, 4], [1, 1]]]), torch.tensor([[[0.0, 2], [4, 3], [-1, -1]]])
    soft = [a4.distillation_loss(z, v, y, temperature, 1.0).item() for temperature in (1, 2, 4)]
    assert soft == pytest.approx([0.811154, 0.915283, 0.881179], abs=5e-6)
    for got, printed in [
        (a4.soft_targets(v, 2), [0.629, 0.231, 0.140]),
        (a4.entropy(torch.tensor([0.5, 0.25, 0.25, 0])), [1.040]),
        (a4.kl_divergence(z, v), [0.938]),
        (a4.distillation_loss(z, v, y, 2, 0.75), [1.038]),
        (a4.ensemble_targets(torch.tensor([[[6.0, 0]], [[0, 2]]]), 1), [0.558, 0.442]),
        (a4.soft_loss_gradient(z, v, 2), [-0.643, 0.551, 0.092]),
        (a4.logit_matching_loss(z, v), [0.778]),
        (a4.cosine_loss(s, t, torch.tensor([[True, True, False]])), [0.52]),
        (a4.top_k_targets(v, 2, 2), [0.731, 0.269, 0]),
    ]:
        assert got.flatten().tolist() == pytest.approx(printed, abs=5e-4)


@pytest.mark.parametrize("temperature", [0.5, 1, 7])
def test_hand_gradient_matches_autograd(a4, temperature):
    z, v = logits(5, 7).requires_grad_(), logits(5, 7)
    torch_loss(z, v, torch.randint(7, (5,)), temperature, 1).backward()
    assert_close(a4.soft_loss_gradient(z, v, temperature), z.grad)


def test_logit_matching_is_the_limit_of_the_soft_loss(a4):
    z, v = logits(2, 5, 7)
    hot = torch_loss(z, v, torch.randint(7, (5,)), 1e4, 1)
    assert_close(a4.logit_matching_loss(z, v), hot, rtol=1e-3, atol=0)


def test_steps_match_plain_training_with_adam(a4):
    ours = nn.Linear(4, 3)
    theirs = copy.deepcopy(ours)
    teacher = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout())
    fixed = copy.deepcopy(teacher).eval().requires_grad_(False)
    our_adam, their_adam = (torch.optim.Adam(model.parameters(), 0.1) for model in (ours, theirs))
    for inputs, labels in zip(torch.randn(3, 6, 4), torch.randint(3, (3, 6)), strict=True):
        loss = torch_loss(theirs(inputs), fixed(inputs), labels, 2, 0.7)
        theirs.zero_grad()
        loss.backward()
        their_adam.step()
        returned = a4.distillation_step(ours, teacher, our_adam, inputs, labels, 2, 0.7)
        assert returned == pytest.approx(loss.item(), rel=1e-4)
    assert_close(ours.state_dict(), theirs.state_dict())
    assert_close(teacher.state_dict(), fixed.state_dict())


def test_cosine_loss_matches_cosine_embedding_loss(a4):
    s, t = logits(2, 3, 5, 4)
    is_token = torch.arange(5) < torch.tensor([[5], [1], [3]])
    expected = F.cosine_embedding_loss(s[is_token], t[is_token], torch.ones(9))
    assert_close(a4.cosine_loss(s, t, is_token), expected)


def test_masked_loss_matches_torchs_ignore_index(a4):
    z, v = logits(2, 2, 3, 7)
    labels = torch.tensor([[0, -100, 6], [-100, -100, 2]])
    hard = F.cross_entropy(z.mT, labels, ignore_index=-100)
    divergences = stats.entropy((v / 2).softmax(-1), (z / 2).softmax(-1), axis=-1)
    soft = 4 * divergences[[0, 0, 1], [0, 2, 2]].mean()
    assert_close(a4.masked_distillation_loss(z, v, labels, 2, 0.7), 0.7 * soft + 0.3 * hard)


def test_copied_layers_compute_what_the_teachers_do(a4):
    teacher = kit.StripTransformer(depth=4).layers.requires_grad_(False)
    first, second = a4.every_second_layer(teacher)
    states = torch.randn(2, 7, 48)
    assert_close(second(first(states)), teacher[2](teacher[0](states)))


def test_training_refuses_a_missing_or_misaligned_teacher(a4):
    arguments = a4.distillation_step, kit.mlp(), torch.rand(4, 1, 28, 28), torch.arange(4)
    with pytest.raises(ValueError, match="pass teacher_logits"):
        kit.train(*arguments, alpha=0.5)
    with pytest.raises(ValueError, match="same number of rows"):
        kit.train(*arguments, torch.zeros(5, 10), alpha=0.5)
