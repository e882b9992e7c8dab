"""Right answers written differently. Each must get full marks."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from labgrade.catalogue import alternative


@alternative("soft_targets")
def shifted_by_the_maximum(logits, temperature):
    weights = ((logits - logits.amax(dim=-1, keepdim=True)) / temperature).exp()
    return weights / weights.sum(dim=-1, keepdim=True)


@alternative("soft_targets")
def through_logsumexp(logits, temperature):
    scaled = logits * (1 / temperature)
    return (scaled - scaled.logsumexp(dim=-1, keepdim=True)).exp()


@alternative("soft_targets")
def row_by_row_in_float64(logits, temperature):
    rows = logits.double().reshape(-1, logits.shape[-1])
    return torch.stack([F.softmax(row / temperature, dim=0) for row in rows]).view(logits.shape)


@alternative("entropy")
def with_a_small_constant(probabilities):
    return -(probabilities * (probabilities + 1e-8).log()).sum(-1)


@alternative("entropy")
def from_a_categorical(probabilities):
    return torch.distributions.Categorical(probs=probabilities).entropy()


@alternative("entropy")
def skipping_zeros_in_a_loop(probabilities):
    rows = probabilities.double().reshape(-1, probabilities.shape[-1])
    totals = [sum(-p * p.log() for p in row if p > 0) for row in rows]
    return torch.stack(totals).reshape(probabilities.shape[:-1])


@alternative("kl_divergence")
def with_kl_div(p_logits, q_logits):
    log_p, log_q = p_logits.log_softmax(-1), q_logits.log_softmax(-1)
    return F.kl_div(log_q, log_p, reduction="none", log_target=True).sum(-1)


@alternative("kl_divergence")
def from_the_normalisers(p_logits, q_logits):
    mean_gap = torch.einsum("...c,...c->...", p_logits.softmax(-1), p_logits - q_logits)
    return mean_gap - p_logits.logsumexp(-1) + q_logits.logsumexp(-1)


@alternative("kl_divergence")
def cross_entropy_less_entropy(p_logits, q_logits):
    p = soft_targets(p_logits, 1.0)
    return -(p * q_logits.log_softmax(-1)).sum(-1) - entropy(p)


@alternative("kl_divergence")
def with_kl_div_on_probabilities(p_logits, q_logits):
    return F.kl_div(q_logits.log_softmax(-1), p_logits.softmax(-1), reduction="none").sum(-1)


@alternative("distillation_loss")
def with_batchmean(student_logits, teacher_logits, labels, temperature, alpha):
    with torch.no_grad():
        targets = F.softmax(teacher_logits / temperature, dim=1)
    log_q = F.log_softmax(student_logits / temperature, dim=1)
    soft = nn.KLDivLoss(reduction="batchmean")(log_q, targets) * temperature * temperature
    return torch.lerp(nn.CrossEntropyLoss()(student_logits, labels), soft, alpha)


@alternative("distillation_loss")
def example_by_example_in_float64(student_logits, teacher_logits, labels, temperature, alpha):
    total = 0
    for z, v, y in zip(student_logits.double(), teacher_logits.data.double(), labels, strict=True):
        log_p, log_q = (v / temperature).log_softmax(0), (z / temperature).log_softmax(0)
        total = total + alpha * temperature**2 * log_p.exp().dot(log_p - log_q)
        total = total + (1 - alpha) * (z.logsumexp(0) - z[y])
    return total / len(labels)


@alternative("distillation_loss")
def from_two_cross_entropies(student_logits, teacher_logits, labels, temperature, alpha):
    p = soft_targets(teacher_logits, temperature).detach()
    soft = F.cross_entropy(student_logits / temperature, p) - entropy(p).mean()
    return alpha * temperature**2 * soft + (1 - alpha) * F.cross_entropy(student_logits, labels)


@alternative("distillation_step")
def clearing_last_and_restoring_modes(
    student, teacher, optimiser, inputs, labels, temperature, alpha
):
    modes = student.training, teacher.training
    with torch.inference_mode():
        targets = teacher.eval().forward(inputs)
    loss = distillation_loss(student.train()(inputs), targets, labels, temperature, alpha)
    loss.backward()
    optimiser.step()
    optimiser.zero_grad(set_to_none=False)
    student.train(modes[0])
    teacher.train(modes[1])
    return float(loss.detach())


@alternative("distillation_step")
def freezing_the_teacher(student, teacher, optimiser, inputs, labels, temperature, alpha):
    teacher.train(False).requires_grad_(False)
    parameters = list(student.train().parameters())
    loss = distillation_loss(student(inputs), teacher(inputs), labels, temperature, alpha)
    for parameter, slope in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
        parameter.grad = slope
    optimiser.step()
    return loss.item()


@alternative("distillation_step")
def with_a_closure(student, teacher, optimiser, inputs, labels, temperature, alpha):
    def closure():
        student.train().zero_grad()
        targets = torch.no_grad()(teacher.eval().forward)(inputs)
        loss = distillation_loss(student(inputs), targets, labels, temperature, alpha)
        loss.backward()
        return loss

    return optimiser.step(closure).item()


@alternative("ensemble_targets")
def member_by_member(member_logits, temperature):
    votes = [F.softmax(member.double() / temperature, dim=1) for member in member_logits]
    return sum(votes) / len(votes)


@alternative("ensemble_targets")
def in_log_space(member_logits, temperature):
    return (member_logits / temperature).log_softmax(2).logsumexp(0).exp() / len(member_logits)


@alternative("soft_loss_gradient")
def through_the_jacobian(student_logits, teacher_logits, temperature):
    rows, classes = student_logits.shape
    p, q = (teacher_logits / temperature).softmax(1), (student_logits / temperature).softmax(1)
    jacobian = (torch.eye(classes, device=q.device) - q[:, None, :]) / temperature
    return -(temperature**2) * torch.einsum("bj,bji->bi", p, jacobian) / rows


@alternative("soft_loss_gradient")
def filled_in_row_by_row(student_logits, teacher_logits, temperature):
    grad = torch.zeros_like(student_logits, dtype=torch.float64)
    for row, (z, v) in enumerate(zip(student_logits, teacher_logits, strict=True)):
        grad[row] = (z.double() / temperature).softmax(0) - (v.double() / temperature).softmax(0)
    return grad * (temperature / len(grad))


@alternative("logit_matching_loss")
def as_a_variance(student_logits, teacher_logits):
    return (student_logits - teacher_logits.detach()).var(dim=1, correction=0).mean() / 2


@alternative("logit_matching_loss")
def with_mse_loss(student_logits, teacher_logits):
    z, v = student_logits.double(), teacher_logits.detach().double()
    squares = F.mse_loss(z - z.mean(1)[:, None], v - v.mean(1)[:, None], reduction="sum")
    return squares / (2 * z.numel())


@alternative("every_second_layer")
def copying_everything_first(teacher_layers):
    return copy.deepcopy(teacher_layers).requires_grad_()[::2]


@alternative("every_second_layer")
def appending_in_a_loop(teacher_layers):
    layers = nn.ModuleList()
    for number, layer in enumerate(teacher_layers):
        if number % 2 == 0:
            layers.append(copy.deepcopy(layer).train())
    for parameter in layers.parameters():
        parameter.requires_grad = True
    return layers


@alternative("cosine_loss")
def with_cosine_embedding_loss(student_hidden, teacher_hidden, is_token):
    s, t = student_hidden[is_token], teacher_hidden[is_token].detach()
    return F.cosine_embedding_loss(s, t, s.new_ones(len(s)))


@alternative("cosine_loss")
def weighted_by_the_mask(student_hidden, teacher_hidden, is_token):
    s, t = (h / (h.norm(dim=2, keepdim=True) + 1e-8) for h in (student_hidden, teacher_hidden))
    return 1 - torch.einsum("bld,bld,bl->", s, t.detach(), is_token.float()) / is_token.sum()


@alternative("masked_distillation_loss")
def weighted_by_the_selection(student_logits, teacher_logits, labels, temperature, alpha):
    soft = kl_divergence(teacher_logits.detach() / temperature, student_logits / temperature)
    hard = F.cross_entropy(student_logits.transpose(1, 2), labels, reduction="none")
    losses = (alpha * temperature**2 * soft + (1 - alpha) * hard) * (labels >= 0)
    return losses.sum() / (labels >= 0).sum().clamp(min=1)


@alternative("masked_distillation_loss")
def blank_by_blank(student_logits, teacher_logits, labels, temperature, alpha):
    losses = []
    for b, t in (labels != -100).nonzero().tolist():
        blank = student_logits[b, t][None], teacher_logits[b, t][None], labels[b, t][None]
        losses.append(distillation_loss(*blank, temperature, alpha))
    return sum(losses) / len(losses) if losses else 0 * student_logits.sum()


@alternative("top_k_targets")
def by_a_threshold(logits, temperature, k):
    lowest = logits.sort(dim=-1, descending=True).values[..., k - 1 : k]
    return (logits.masked_fill(logits < lowest, -torch.inf) / temperature).softmax(-1)


@alternative("top_k_targets")
def by_rank(logits, temperature, k):
    ranks = logits.argsort(dim=-1, descending=True).argsort(dim=-1)
    return F.softmax(logits.masked_fill(ranks >= k, -torch.inf) / temperature, dim=-1)
