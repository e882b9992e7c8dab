"""Public tests for assignment 4. `expect(value)` compares with what the reference solution gave."""

import torch
from torch import nn

from labgrade.testing import exercise, weight
from labkit.distillation_plots import compare_distributions

# The notebook's worked example.
TEACHER = torch.tensor([[3.0, 1.0, 0.0]])
STUDENT = torch.tensor([[1.0, 2.0, 0.0]])

# Rows on very different scales: no single shift makes them all safe to exponentiate.
HUGE = torch.tensor([[1000.0, 999.0, 997.0, -1000.0], [-998.0, -1000.0, -999.0, -995.0]])
OTHER_HUGE = torch.tensor([[-1000.0, 999.0, 1000.0, 0.0], [2.0, 0.0, 1.0, -1.0]])
# Near 1,000, float32 itself is only good to about 1e-4.
ROUGHLY = {"atol": 1e-3, "rtol": 1e-3}


def gradient(work, name, arguments, upstream):
    """Backpropagate `upstream` through the function to each of its tensor arguments."""
    leaves = [value.requires_grad_() for value in arguments if torch.is_tensor(value)]
    result = getattr(work, name)(*arguments)
    return torch.autograd.grad((result * upstream).sum(), leaves, materialize_grads=True)


def loss_gradients(work, name, learner, teacher, other_arguments=()):
    """Differentiate the loss, with both the student's and the teacher's tensor requiring it."""
    leaves = learner.requires_grad_(), teacher.requires_grad_()
    loss = getattr(work, name)(*leaves, *other_arguments)
    return torch.autograd.grad(loss, leaves, materialize_grads=True)


def expect_only_the_student_learns(expect, gradients):
    to_student, to_teacher = gradients
    expect(to_student, what="the student's gradient")
    expect(to_teacher, equals=torch.zeros_like(to_student), what="the teacher's gradient")


@exercise("soft_targets")
@weight(1)
def test_soft_targets_of_a_batch(student, draw, expect):
    """Each row becomes a distribution over its classes, softened by the temperature."""
    expect(student.soft_targets(2 * draw.normal(3, 5), 2.5), picture=compare_distributions)
    expect.unchanged()


@exercise("soft_targets")
@weight(1)
def test_soft_targets_of_huge_logits(student, expect):
    """Logits of ±1,000 neither overflow nor underflow, at a low temperature or a high one."""
    expect(student.soft_targets(HUGE, 1.0), **ROUGHLY)
    expect(student.soft_targets(HUGE, 800.0), **ROUGHLY)


@exercise("soft_targets")
@weight(1)
def test_soft_targets_gradient(student, draw, expect):
    """The gradient flows back to the logits, here with two leading axes."""
    arguments = draw.normal(2, 3, 4), 0.5
    (slope,) = student.run(gradient, "soft_targets", arguments, draw.normal(2, 3, 4))
    expect(slope, what="the gradient")


def distributions(draw, *shape):
    weights = draw.uniform(*shape, low=0.2, high=1) ** 2
    return weights / weights.sum(dim=-1, keepdim=True)


def entropy_gradient(work, weights, upstream):
    """Normalise `weights` into distributions, and backpropagate through their entropy."""
    weights.requires_grad_()
    result = work.entropy(weights / weights.sum(dim=-1, keepdim=True))
    return torch.autograd.grad((result * upstream).sum(), weights)[0]


@exercise("entropy")
@weight(1)
def test_entropy_of_each_distribution(student, draw, expect):
    """There is one entropy, in nats, for each distribution along the last axis."""
    expect(student.entropy(distributions(draw, 2, 3, 5)))
    expect.unchanged()


@exercise("entropy")
@weight(1)
def test_entropy_with_impossible_classes(student, expect):
    """A class of probability 0 adds nothing."""
    rows = torch.tensor([[0.5, 0.25, 0.25, 0.0], [0.0, 1.0, 0.0, 0.0]])
    expect(student.entropy(rows), equals=[1.039721, 0.0], atol=1e-4)
    expect.unchanged()
    expect(student.entropy(torch.tensor([[0.5, 0.5] + [0.0] * 40])), equals=[0.693147], atol=1e-4)


@exercise("entropy")
@weight(1)
def test_entropy_gradient(student, draw, expect):
    """The gradient flows back to the probabilities."""
    slope = student.run(entropy_gradient, distributions(draw, 3, 4), draw.normal(3))
    expect(slope, what="the gradient", atol=1e-4)


@exercise("kl_divergence")
@weight(2)
def test_kl_of_each_row(student, draw, expect):
    """There is one divergence for each row, weighted by the first argument's probabilities."""
    expect(student.kl_divergence(2 * draw.normal(2, 3, 5), draw.normal(2, 3, 5)))


@exercise("kl_divergence")
@weight(1)
def test_kl_of_huge_logits(student, expect):
    """The divergence is still right when some probabilities round to 0."""
    expect(student.kl_divergence(HUGE, OTHER_HUGE), **ROUGHLY)


@exercise("kl_divergence")
@weight(1)
def test_kl_gradient(student, draw, expect):
    """The gradient flows back to both arguments."""
    arguments = draw.normal(3, 4), draw.normal(3, 4)
    to_p, to_q = student.run(gradient, "kl_divergence", arguments, draw.normal(3))
    expect(to_q, what="the gradient of q_logits")
    expect(to_p, what="the gradient of p_logits")


def batch(draw, rows, classes):
    """Return a student's logits, a teacher's logits and labels."""
    learner, teacher = draw.normal(rows, classes), 3 * draw.normal(rows, classes)
    return learner, teacher, draw.integers(0, classes, rows)


@exercise("distillation_loss", needs=["kl_divergence"])
@weight(1)
def test_loss_of_the_worked_example(student, expect):
    """With alpha = 1, the loss is the soft loss of the notebook's table."""
    for temperature, soft_loss in [(2.0, 0.915283), (4.0, 0.881179), (1.0, 0.811154)]:
        loss = student.distillation_loss(STUDENT, TEACHER, torch.tensor([0]), temperature, 1.0)
        expect(loss, equals=soft_loss)


@exercise("distillation_loss")
@weight(3)
def test_loss_mixes_soft_and_hard(student, draw, expect):
    """alpha weights the soft loss and 1 - alpha the hard loss, each a mean over the batch."""
    expect(student.distillation_loss(*batch(draw, 4, 5), 3.0, 0.7))
    expect.unchanged()


@exercise("distillation_loss")
@weight(2)
def test_loss_trains_only_the_student(student, draw, expect):
    """The gradient reaches the student's logits and not the teacher's."""
    *logits, labels = batch(draw, 3, 4)
    gradients = student.run(loss_gradients, "distillation_loss", *logits, (labels, 2.0, 0.6))
    expect_only_the_student_learns(expect, gradients)


@exercise("distillation_loss")
@weight(1)
def test_loss_of_huge_logits(student, expect):
    """Both terms are still right when some probabilities round to 0."""
    expect(student.distillation_loss(OTHER_HUGE, HUGE, torch.tensor([3, 1]), 2.0, 0.25), **ROUGHLY)


class Descent:
    """Gradient descent, with as much of a PyTorch optimiser's interface as a step could need."""

    def __init__(self, parameters, rate, momentum):
        self.parameters, self.rate, self.momentum = list(parameters), rate, momentum
        self.param_groups = [{"params": self.parameters, "lr": rate}]
        self.velocities = [torch.zeros_like(parameter) for parameter in self.parameters]

    def zero_grad(self, set_to_none=True):
        for parameter in self.parameters:
            parameter.grad = None if set_to_none else torch.zeros_like(parameter)

    def step(self, closure=None):
        loss = closure() if closure else None
        for parameter, velocity in zip(self.parameters, self.velocities, strict=True):
            if parameter.grad is not None:
                parameter.data -= self.rate * velocity.mul_(self.momentum).add_(parameter.grad)
        return loss


class Witness(nn.Module):
    """Passes its input on, and notes whether autograd was recording it."""

    recorded = False

    def forward(self, x):
        self.recorded |= x.requires_grad
        return x


def flat(tensors):
    return torch.cat([tensor.detach().flatten().float() for tensor in tensors])


def network(weights, input_axes, *middle):
    """Return two linear layers with the given weights, and `middle` between them."""
    first, last = (nn.Linear(*weights[key].shape[::-1], bias=False) for key in ("first", "last"))
    first.weight.data, last.weight.data = weights["first"], weights["last"]
    return nn.Sequential(nn.Flatten(1, input_axes - 1), first, *middle, nn.Tanh(), last, Witness())


def models(draw, features=4, classes=3):
    """Return the weights of a student with 2 hidden units and of a teacher with 5."""
    return [draw.weights({"first": (n, features), "last": (classes, n)}, scale=1) for n in (2, 5)]


def examples(draw, count, shape=(6, 4), classes=3):
    return [(draw.normal(*shape), draw.integers(0, classes, shape[0])) for _ in range(count)]


def train(work, weights, batches, temperature, alpha, wrong_mode="", momentum=0.0):
    """Build a tiny student and teacher, and call distillation_step on each batch."""
    axes = batches[0][0].ndim
    if wrong_mode:
        learner = network(weights[0], axes, nn.BatchNorm1d(2, eps=0.1))
        teacher = network(weights[1], axes, nn.BatchNorm1d(5))
    else:
        learner, teacher = network(weights[0], axes), network(weights[1], axes)
    optimiser = Descent(learner.parameters(), 0.3, momentum)
    before = flat(teacher.state_dict().values())
    losses = []
    for inputs, labels in batches:
        learner.train(wrong_mode != "both models")
        teacher.train(wrong_mode in ("the teacher", "both models"))
        if wrong_mode == "one layer of each":
            learner[2].train(False)
            teacher[2].train(True)
        arguments = learner, teacher, optimiser, inputs, labels, temperature, alpha
        losses.append(work.distillation_step(*arguments))
    return {
        "losses": losses,
        "a float": isinstance(losses[0], float),
        "student": flat(learner.state_dict().values()),
        "teacher's drift": (flat(teacher.state_dict().values()) - before).abs().max(),
        "teacher recorded": teacher[-1].recorded,
    }


def expect_the_same_training(expect, run):
    expect(run["student"], what="the student's weights and statistics afterwards", atol=1e-4)
    expect(run["losses"], what="the losses returned", atol=1e-4)
    expect(run["teacher's drift"], equals=0.0, what="the change in the teacher's state")


def expect_no_graph(expect, run):
    expect(run["teacher recorded"], equals=False, what="whether autograd recorded the teacher")


# This test has no points: they are for the handling of the teacher, which the others check.
@exercise("distillation_step", needs=["kl_divergence", "distillation_loss"], bans=["predict"])
@weight(0)
def test_plain_updates(student, draw, expect):
    """Each call makes one update, on its own batch's gradient, and returns the loss before it."""
    expect_the_same_training(expect, student.run(train, models(draw), examples(draw, 2), 2.0, 0.7))


@exercise("distillation_step")
@weight(2)
def test_step_leaves_the_teacher_alone(student, draw, expect):
    """A teacher that arrives in training mode is run in evaluation mode, and does not change."""
    weights, images = models(draw), examples(draw, 1, (6, 2, 2))
    weights[1]["last"] *= 5  # a confident teacher, for a large gradient
    run = student.run(train, weights, images, 6.0, 0.7, wrong_mode="the teacher")
    expect_the_same_training(expect, run)


@exercise("distillation_step")
@weight(1)
def test_step_sets_the_modes(student, draw, expect):
    """Every layer of both models is run in the right mode, whichever mode it arrives in."""
    for wrong_mode in ("both models", "one layer of each"):
        run = student.run(train, models(draw), examples(draw, 1), 3.0, 0.4, wrong_mode=wrong_mode)
        expect_the_same_training(expect, run)


@exercise("distillation_step")
@weight(2)
def test_step_keeps_no_graph(student, draw, expect):
    """Over two calls, no graph is recorded for the teacher, and the loss is a Python float."""
    run = student.run(train, models(draw), examples(draw, 2), 4.0, 0.5)
    expect_the_same_training(expect, run)
    expect_no_graph(expect, run)
    expect(run["a float"], equals=True, what="whether the loss is a Python float")


@exercise("ensemble_targets", needs=["soft_targets"])
@weight(2)
def test_ensemble_averages_probabilities(student, draw, expect):
    """The target is the mean of the members' probabilities at the temperature."""
    expect(student.ensemble_targets(3 * draw.normal(3, 2, 5), 2.0), picture=compare_distributions)


@exercise("ensemble_targets")
@weight(1)
def test_ensemble_of_huge_logits(student, expect):
    """Members have an equal say, however large their logits are."""
    expect(student.ensemble_targets(torch.stack([HUGE, OTHER_HUGE, HUGE]), 1.0), **ROUGHLY)


AUTOGRAD = ["grad", "backward", "jacobian", "jacrev", "jacfwd", "vjp"]


def without_autograd(work, student_logits, teacher_logits, temperature):
    """Call soft_loss_gradient with autograd switched off."""
    with torch.inference_mode():
        return work.soft_loss_gradient(student_logits, teacher_logits, temperature)


@exercise("soft_loss_gradient", needs=["soft_targets"], bans=AUTOGRAD)
@weight(2)
def test_gradient_of_a_batch(student, draw, expect):
    """The formula gives the gradient of the soft loss, with its T² and its mean over the batch."""
    expect(student.run(without_autograd, draw.normal(4, 5), 3 * draw.normal(4, 5), 3.0))


@exercise("soft_loss_gradient")
@weight(1)
def test_gradient_of_huge_logits(student, expect):
    """Logits of ±1,000 give a finite gradient."""
    expect(student.run(without_autograd, OTHER_HUGE, HUGE, 1.0), **ROUGHLY)


@exercise("logit_matching_loss")
@weight(2)
def test_logit_matching_of_a_batch(student, draw, expect):
    """The loss compares each example's centred logits, and is a mean over the batch."""
    expect(student.logit_matching_loss(draw.normal(3, 5) + 2, 2 * draw.normal(3, 5) - 1))
    expect.unchanged()


@exercise("logit_matching_loss")
@weight(1)
def test_logit_matching_trains_only_the_student(student, draw, expect):
    """The gradient reaches the student's logits and not the teacher's."""
    logits = draw.normal(3, 4), draw.normal(3, 4)
    gradients = student.run(loss_gradients, "logit_matching_loss", *logits)
    expect_only_the_student_learns(expect, gradients)


def cut(work, weights, frozen=False):
    """Make a teacher with a layer for each row of `weights`, and cut a student from it."""
    teacher = nn.ModuleList(nn.Linear(weights.shape[1], 1, bias=False) for _ in weights)
    for layer, row in zip(teacher, weights, strict=True):
        layer.weight.data[0] = row
    teacher.requires_grad_(not frozen)
    layers = work.every_second_layer(teacher)
    seen = {
        "a ModuleList": isinstance(layers, nn.ModuleList),
        "student": torch.cat([layer.weight.detach() for layer in layers]),
        "student learns": [layer.weight.requires_grad for layer in layers],
        "teacher learns": [layer.weight.requires_grad for layer in teacher],
    }
    for layer in layers:
        layer.weight.data += 1
    return seen | {"teacher": torch.cat([layer.weight.detach() for layer in teacher])}


@exercise("every_second_layer")
@weight(1)
def test_layers_0_2_and_4_are_kept(student, draw, expect):
    """The result is a ModuleList with the weights of layers 0, 2 and 4."""
    seen = student.run(cut, draw.normal(6, 2))
    expect(seen["student"], what="the student's weights, a row for each layer")
    expect(seen["a ModuleList"], equals=True, what="whether the result is an nn.ModuleList")


@exercise("every_second_layer")
@weight(1)
def test_layers_are_copies(student, draw, expect):
    """Adding 1 to the student's weights leaves the teacher's as they were."""
    weights = draw.normal(5, 2)
    seen = student.run(cut, weights)
    expect(seen["student"], what="the student's weights, a row for each layer")
    expect(seen["teacher"], equals=weights, what="the teacher's weights afterwards")


@exercise("every_second_layer")
@weight(1)
def test_a_frozen_teacher_gives_a_trainable_student(student, draw, expect):
    """The copies of a frozen teacher's layers can learn, and the teacher stays frozen."""
    seen = student.run(cut, draw.normal(4, 3), frozen=True)
    expect(seen["student"], what="the student's weights, a row for each layer")
    expect(seen["student learns"], equals=[True] * 2, what="requires_grad in the student")
    expect(seen["teacher learns"], equals=[False] * 4, what="requires_grad in the teacher")


IS_TOKEN = torch.tensor([[True, True, True, True], [True, False, False, False]])


@exercise("cosine_loss")
@weight(2)
def test_cosine_loss_ignores_padding(student, draw, expect):
    """Every real token counts equally, and padding does not count."""
    expect(student.cosine_loss(draw.normal(2, 4, 3), 2 * draw.normal(2, 4, 3), IS_TOKEN))


@exercise("cosine_loss")
@weight(1)
def test_cosine_loss_trains_only_the_student(student, draw, expect):
    """The gradient reaches the student's real tokens, and not its padding or the teacher."""
    states = draw.normal(2, 4, 5), draw.normal(2, 4, 5)
    gradients = student.run(loss_gradients, "cosine_loss", *states, [IS_TOKEN])
    expect_only_the_student_learns(expect, gradients)


BLANKS = torch.tensor([[0, -100, 4], [-100, 2, -100]])


@exercise("masked_distillation_loss", needs=["kl_divergence", "distillation_loss"])
@weight(1)
def test_masked_loss_counts_selected_positions(student, draw, expect):
    """Both terms are means over the selected positions of the whole batch."""
    logits = draw.normal(2, 3, 5), 3 * draw.normal(2, 3, 5)
    expect(student.masked_distillation_loss(*logits, BLANKS, 2.0, 0.7))
    expect.unchanged()


@exercise("masked_distillation_loss")
@weight(1)
def test_masked_loss_trains_only_the_student(student, draw, expect):
    """The gradient reaches the student's selected positions, and nothing else."""
    arguments = draw.normal(2, 3, 5), 3 * draw.normal(2, 3, 5), (BLANKS, 3.0, 0.4)
    gradients = student.run(loss_gradients, "masked_distillation_loss", *arguments)
    expect_only_the_student_learns(expect, gradients)


def masked_backward(work, student_logits, teacher_logits, labels, temperature, alpha):
    """Call masked_distillation_loss, then backward() if the loss allows it."""
    student_logits.requires_grad_()
    loss = work.masked_distillation_loss(student_logits, teacher_logits, labels, temperature, alpha)
    if getattr(loss, "requires_grad", False):
        loss.backward()
    return loss, student_logits.grad is not None, student_logits.grad


@exercise("masked_distillation_loss")
@weight(1)
def test_masked_loss_with_one_blank_or_none(student, draw, expect):
    """One blank gives its own loss. No blank gives 0, on which backward() still works."""
    logits = draw.normal(2, 3, 5), 3 * draw.normal(2, 3, 5)
    one, none = torch.tensor([[-100, -100, -100], [-100, 3, -100]]), torch.full((2, 3), -100)
    expect(student.masked_distillation_loss(*logits, one, 2.0, 0.6))
    loss, reached, slope = student.run(masked_backward, *logits, none, 2.0, 0.6)
    expect(loss, equals=0.0, what="the loss")
    expect(reached, equals=True, what="whether backward() reaches student_logits")
    expect(slope, equals=torch.zeros(2, 3, 5), what="the gradient")


@exercise("top_k_targets")
@weight(0)
def test_top_k_of_a_batch(student, draw, expect):
    """The k likeliest classes keep their places and share all of the probability."""
    expect(student.top_k_targets(2 * draw.normal(2, 4, 6), 2.0, 3), picture=compare_distributions)


@exercise("top_k_targets")
@weight(0)
def test_top_k_at_its_extremes(student, expect):
    """k = 1 gives a label, and k = C the ordinary soft targets."""
    expect(student.top_k_targets(STUDENT, 2.0, 1), equals=[[0.0, 1.0, 0.0]])
    expect(student.top_k_targets(TEACHER, 2.0, 3), equals=[[0.6285, 0.2312, 0.1402]], atol=1e-4)
