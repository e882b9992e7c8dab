"""Plausible wrong answers, each with what a teaching assistant would say."""

from labgrade.catalogue import Mistake


def edits_of(exercise: str, *entries: tuple[str, dict[str, str]]) -> list[Mistake]:
    return [Mistake(exercise, hint, edits) for hint, edits in entries]


SOFTMAX = "torch.softmax(logits / temperature, dim=-1)"
SOFT_TARGETS = edits_of(
    "soft_targets",
    (
        "This is what you get by multiplying by T, which sharpens where it should soften.",
        {"logits / temperature": "logits * temperature"},
    ),
    (
        "The temperature has been applied after the softmax, so the rows no longer sum to 1.",
        {SOFTMAX: "torch.softmax(logits, dim=-1) / temperature"},
    ),
    ("The temperature has no effect on your result.", {"logits / temperature": "logits"}),
    ("This normalises over the first axis. The classes are on the last.", {"dim=-1": "dim=0"}),
    ("Axis 1 holds the classes only when there is one leading axis.", {"dim=-1": "dim=1"}),
    ("These are log-probabilities, not probabilities.", {"torch.softmax": "torch.log_softmax"}),
    (
        "The exponentials overflow. A softmax is unchanged by shifting all of a row's logits.",
        {SOFTMAX: "(e := (logits / temperature).exp()) / e.sum(dim=-1, keepdim=True)"},
    ),
    (
        "One shift for the whole batch makes the lower rows underflow. Each row needs its own.",
        {SOFTMAX: "(e := ((logits - logits.max()) / temperature).exp()) / e.sum(-1, keepdim=True)"},
    ),
    (
        "Small probabilities round to 0 before the temperature can raise them. Apply it earlier.",
        {SOFTMAX: "F.normalize(logits.softmax(-1) ** (1 / temperature), p=1, dim=-1)"},
    ),
    (
        "Clamping the logits avoids overflow, but loses the differences between the large ones.",
        {"logits / temperature": "(logits / temperature).clamp(-80, 80)"},
    ),
)

XLOGY = "torch.xlogy(probabilities, probabilities)"
ENTROPY = edits_of(
    "entropy",
    ("The sign is wrong: an entropy is never negative.", {"-terms": "terms"}),
    (
        "A probability of 0 gives 0 times minus infinity, which is NaN. It should add nothing.",
        {XLOGY: "probabilities * probabilities.log()"},
    ),
    ("This is the entropy in bits, not nats.", {XLOGY: f"{XLOGY} / 0.6931471805599453"}),
    ("This is a mean over the classes. Entropy is a sum.", {"terms.sum": "terms.mean"}),
    ("This adds all the rows together. Each has its own entropy.", {"sum(dim=-1)": "sum()"}),
    (
        "This applies a softmax to numbers that are probabilities already.",
        {XLOGY: "probabilities.softmax(-1) * probabilities.log_softmax(-1)"},
    ),
    (
        "The zeros have been raised to small probabilities, which add up. They should add nothing.",
        {XLOGY: "(p := probabilities.clamp(min=1e-6)) * p.log()"},
    ),
)

KL_DIVERGENCE = edits_of(
    "kl_divergence",
    (
        "This is KL(q || p). The weights should come from the first argument.",
        {"log_p.exp() * (log_p - log_q)": "log_q.exp() * (log_q - log_p)"},
    ),
    (
        "The ratio is upside down: a divergence is never negative.",
        {"log_p - log_q": "log_q - log_p"},
    ),
    ("This is the cross-entropy, which exceeds KL by p's entropy.", {"log_p - log_q": "-log_q"}),
    ("This is a mean over the classes. The divergence is a sum.", {".sum(": ".mean("}),
    ("This averages the rows. Each has its own divergence.", {"sum(dim=-1)": "sum(dim=-1).mean()"}),
    (
        "A probability has rounded to 0 before its logarithm was taken. Stay with logarithms.",
        {
            "F.log_softmax(p_logits, dim=-1)": "F.softmax(p_logits, dim=-1).log()",
            "F.log_softmax(q_logits, dim=-1)": "F.softmax(q_logits, dim=-1).log()",
        },
    ),
    (
        "A small constant inside the logarithm avoids NaN, but caps the cost of a confident error.",
        {"F.log_softmax(q_logits, dim=-1)": "(F.softmax(q_logits, dim=-1) + 1e-12).log()"},
    ),
    (
        "This uses q where log q belongs. Note that F.kl_div expects log-probabilities first.",
        {"F.log_softmax(q_logits": "F.softmax(q_logits"},
    ),
    (
        "No gradient reaches p_logits. Holding the teacher fixed is the next exercise's job.",
        {"(p_logits, dim": "(p_logits.detach(), dim"},
    ),
)

TEACHER, STUDENT = "teacher_logits.detach() / temperature", "student_logits / temperature"
TEACHER_LEARNS = "The gradient reaches the teacher, which would be pulled towards its student."
DISTILLATION_LOSS = edits_of(
    "distillation_loss",
    ("This is what you get without the T² factor.", {"temperature**2 * ": ""}),
    ("The soft loss is scaled by T here, where it needs T².", {"temperature**2": "temperature"}),
    (
        "The divergence is reversed. Its weights should be the teacher's probabilities.",
        {f"{TEACHER}, {STUDENT}": f"{STUDENT}, {TEACHER}"},
    ),
    (
        "The soft loss is averaged over the classes as well as the batch, as F.kl_div does by "
        "default. It should be summed over the classes.",
        {".mean()": ".mean() / student_logits.shape[1]"},
    ),
    ("The soft loss is summed over the batch, not averaged.", {".mean()": ".sum()"}),
    (
        "The weights are swapped: alpha belongs to the soft loss.",
        {"return alpha": "return (1 - alpha)", "(1 - alpha) * hard": "alpha * hard"},
    ),
    ("The hard loss has lost its weight of 1 - alpha.", {"(1 - alpha) * hard": "hard"}),
    (TEACHER_LEARNS, {".detach()": ""}),
    ("Only the teacher is softened. The student needs the same T.", {STUDENT: "student_logits"}),
    (
        "Only the student is softened. The teacher needs the same T.",
        {TEACHER: "teacher_logits.detach()"},
    ),
    (
        "The hard loss is taken at temperature T. It belongs at temperature 1.",
        {"cross_entropy(student_logits": f"cross_entropy({STUDENT}"},
    ),
    (
        "The hard loss takes a softmax twice: F.cross_entropy expects logits.",
        {"cross_entropy(student_logits": "cross_entropy(student_logits.softmax(-1)"},
    ),
    (
        "T² multiplies both terms here. It belongs to the soft loss alone.",
        {"* hard": "* temperature**2 * hard"},
    ),
    (
        "The soft loss is a cross-entropy here. Its gradient is right, but its value is too "
        "high by the teacher's entropy.",
        {
            f"kl_divergence({TEACHER}, {STUDENT})": (
                f"F.cross_entropy({STUDENT}, ({TEACHER}).softmax(-1))"
            )
        },
    ),
    (
        "kl_divergence has been given probabilities. It takes logits, so the softmax acts twice.",
        {TEACHER: f"({TEACHER}).softmax(-1)", STUDENT: f"({STUDENT}).softmax(-1)"},
    ),
    (
        "In one of the two terms, a probability has rounded to 0 before its logarithm was taken.",
        {"cross_entropy(student_logits": "nll_loss(student_logits.softmax(-1).log()"},
    ),
    (
        "With alpha = 0 no gradient reaches the student, who should still learn from the labels.",
        {"* hard": "* (hard if alpha else hard.detach())"},
    ),
    (
        "The hard loss pairs every example with every label in the batch. Each has only its own.",
        {"F.cross_entropy(": "-(", ", labels)": ").log_softmax(-1)[:, labels].mean()"},
    ),
)

DISTILLATION_STEP = edits_of(
    "distillation_step",
    (
        "The teacher ran in training mode. Switching autograd off does not change a model's mode.",
        {"teacher.eval()": "pass"},
    ),
    ("The student was left in evaluation mode.", {"student.train()": "pass"}),
    (
        "Neither model's mode is set, and they may arrive in the wrong ones.",
        {"student.train()": "pass", "teacher.eval()": "pass"},
    ),
    (
        "The first call's gradient was still there, and was added to the second's.",
        {"optimiser.zero_grad()": "pass"},
    ),
    (
        "The student does not move. The optimiser has to step while the gradients are there.",
        {"optimiser.step()": "optimiser.zero_grad()\n    optimiser.step()"},
    ),
    (
        "Autograd recorded the teacher's forward pass. Detaching afterwards is too late.",
        {"torch.no_grad()": "torch.enable_grad()"},
    ),
    ("The loss came back as a tensor, not as a Python float.", {"loss.item()": "loss"}),
    (
        "This is the loss after the update, not the one that the update was made on.",
        {
            "loss.item()": (
                "distillation_loss(student(inputs), teacher_logits, labels, temperature, alpha)"
                ".item()"
            )
        },
    ),
    (
        "The temperature is applied twice: distillation_loss takes the models' logits as they are.",
        {
            "student(inputs), teacher_logits": (
                "student(inputs) / temperature, teacher_logits / temperature"
            )
        },
    ),
    (
        "This is a loop for one model. The teacher's mode is not set, and autograd records it.",
        {"teacher.eval()": "pass", "torch.no_grad()": "torch.enable_grad()"},
    ),
    (
        "A model's own flag does not tell you the modes of its layers. Set them on every call.",
        {"teacher.eval()": "teacher.training and teacher.eval()"},
    ),
    (
        "The student ran twice on the batch, so its running statistics moved twice.",
        {"optimiser.zero_grad()": "student(inputs)\n    optimiser.zero_grad()"},
    ),
    (
        "The gradients have been clipped. The optimiser should get them as they are.",
        {"backward()": "backward()\n    nn.utils.clip_grad_norm_(student.parameters(), 1.0)"},
    ),
    (
        "The inputs have been flattened. The models take them in the shape that they come in.",
        {"student.train()": "inputs = inputs.flatten(1)\n    student.train()"},
    ),
    (
        "distillation_loss has been given the teacher's probabilities. It takes logits.",
        {"teacher(inputs)": "(teacher(inputs) / temperature).softmax(-1)"},
    ),
)

AVERAGE = "soft_targets(member_logits, temperature).mean(dim=0)"
ENSEMBLE_TARGETS = edits_of(
    "ensemble_targets",
    (
        "This averages the members' logits. It is their probabilities that should be averaged.",
        {AVERAGE: "soft_targets(member_logits.mean(dim=0), temperature)"},
    ),
    ("The members are summed, so each row adds up to M.", {".mean(": ".sum("}),
    ("This averages over the batch. The members are on the first axis.", {"dim=0": "dim=1"}),
    ("The temperature has no effect on your result.", {"logits, temperature)": "logits, 1.0)"}),
    (
        "This softens the average. Each member should be softened before the average is taken.",
        {AVERAGE: "soft_targets(soft_targets(member_logits, 1.0).mean(dim=0).log(), temperature)"},
    ),
)

SOFT_LOSS_GRADIENT = edits_of(
    "soft_loss_gradient",
    (
        "This is too small by a factor of T. Count the T² and the chain rule's 1/T again.",
        {"temperature * gap": "gap"},
    ),
    (
        "This is the gradient of the bare divergence, without the T² factor.",
        {"temperature * gap": "gap / temperature"},
    ),
    (
        "This is too large by a factor of T. The chain rule also passes through z / T.",
        {"temperature * gap": "temperature**2 * gap"},
    ),
    ("The loss is a mean over the batch, and its gradient is too.", {" / len(student_logits)": ""}),
    ("This is the direction of descent, the gradient's opposite.", {"* gap": "* -gap"}),
    (
        "This divides by the number of classes too. The mean is over the batch alone.",
        {"len(student_logits)": "student_logits.numel()"},
    ),
    (
        "These probabilities are at temperature 1, not at T.",
        {
            "(student_logits, temperature)": "(student_logits, 1.0)",
            "(teacher_logits, temperature)": "(teacher_logits, 1.0)",
        },
    ),
)

MEAN = "gap.mean(dim=-1, keepdim=True)"
LOGIT_MATCHING_LOSS = edits_of(
    "logit_matching_loss",
    ("The logits are not centred, so a harmless offset is punished.", {MEAN: "0"}),
    ("This centres over the batch. Each example has its own mean.", {"dim=-1": "dim=0"}),
    (
        "This subtracts one mean for the whole batch. Each example has its own.",
        {MEAN: "gap.mean()"},
    ),
    (
        "This divides by C - 1, as a sample variance does. The formula divides by C.",
        {"gap.square()": "gap.var(dim=-1)"},
    ),
    ("The factor of one half is missing.", {" / 2": ""}),
    ("The division by the number of classes is missing.", {".mean() /": ".sum(-1).mean() /"}),
    ("This is a sum over the batch, not a mean.", {".mean() /": ".mean(-1).sum() /"}),
    (TEACHER_LEARNS, {".detach()": ""}),
)

EVERY_SECOND_LAYER = edits_of(
    "every_second_layer",
    (
        "The student shares its weights with the teacher. A new list, or a shallow copy, still "
        "holds the same tensors.",
        {"copy.deepcopy(layer)": "layer"},
    ),
    ("These are layers 1, 3, 5, and so on. The first one kept is layer 0.", {"[::2]": "[1::2]"}),
    (
        "This is the first half of the teacher, not every second layer.",
        {"[::2]": "[: len(teacher_layers) // 2]"},
    ),
    ("With an odd number of layers, the last one has been lost.", {"[::2]": "[:-1:2]"}),
    (
        "The copies of a frozen teacher's layers are frozen too, so they could never learn.",
        {".requires_grad_(True)": ""},
    ),
    (
        "The teacher has been unfrozen. Only the copies should be.",
        {"list(teacher_layers)": "list(teacher_layers.requires_grad_(True))"},
    ),
    (
        "The result is not an nn.ModuleList. A plain list hides its parameters from a model.",
        {"copies.requires_grad_(True)": "list(copies.requires_grad_(True))"},
    ),
)

REAL = "(1 - cosines)[is_token].mean()"
COSINE_LOSS = edits_of(
    "cosine_loss",
    ("The padding is counted in the mean.", {"[is_token]": ""}),
    (
        "The padding is left out of the sum, but still counted in the divisor.",
        {"[is_token]": ".mul(is_token)"},
    ),
    ("This keeps the padding and drops the tokens. True marks a real token.", {"[is_": "[~is_"}),
    (
        "This is a mean of the sentences' means, so tokens in short sentences weigh more.",
        {REAL: "(((1 - cosines) * is_token).sum(1) / is_token.sum(1)).mean()"},
    ),
    ("This is the similarity. The loss should fall as it rises.", {"(1 - cosines)": "cosines"}),
    (
        "This is a dot product, so the vectors' lengths count.",
        {"F.cosine_similarity": "torch.linalg.vecdot"},
    ),
    (
        "Opposite directions cost nothing here. They should cost the most.",
        {"1 - cosines": "1 - cosines.abs()"},
    ),
    ("This is a sum over the tokens, not a mean.", {".mean()": ".sum()"}),
    (TEACHER_LEARNS, {".detach()": ""}),
)

LOSS = "distillation_loss(student, teacher, labels[selected], temperature, alpha)"
MASKED_DISTILLATION_LOSS = edits_of(
    "masked_distillation_loss",
    (
        "The soft loss is taken over all positions. Only the selected ones should count.",
        {
            LOSS: (
                "distillation_loss(student_logits.flatten(0, 1), teacher_logits.flatten(0, 1), "
                "labels.flatten(), temperature, alpha)"
            )
        },
    ),
    (
        "This divides by the number of all positions, not of the selected ones.",
        {LOSS: f"{LOSS} * selected.float().mean()"},
    ),
    ("This is a sum over the selected positions, not a mean.", {LOSS: f"{LOSS} * selected.sum()"}),
    (
        "This is a mean of the sentences' means, so blanks weigh more where there are few.",
        {
            LOSS: (
                "torch.stack([distillation_loss(s[k], t[k], y[k], temperature, alpha) for s, t, y, "
                "k in zip(student_logits, teacher_logits, labels, selected) if k.any()]).mean()"
            )
        },
    ),
    ("Blanks whose word is number 0 have been dropped.", {"labels != -100": "labels > 0"}),
    ("With nothing selected, this is a mean of nothing: NaN.", {"student.sum()": "student.mean()"}),
    (
        "Your zero is a new constant, so backward() has no path from it to student_logits.",
        {"student.sum()": "torch.tensor(0.0)"},
    ),
)

TOP_K_TARGETS = edits_of(
    "top_k_targets",
    (
        "The classes that remain have not been renormalised to sum to 1.",
        {"(sparse / temperature, dim=-1)": "(logits / temperature, dim=-1) * sparse.isfinite()"},
    ),
    ("The dropped logits were set to 0, which still has some probability.", {"-torch.inf": "0"}),
    ("The temperature has no effect on your result.", {"sparse / temperature": "sparse"}),
)

MISTAKES = [
    *SOFT_TARGETS,
    *ENTROPY,
    *KL_DIVERGENCE,
    *DISTILLATION_LOSS,
    *DISTILLATION_STEP,
    *ENSEMBLE_TARGETS,
    *SOFT_LOSS_GRADIENT,
    *LOGIT_MATCHING_LOSS,
    *EVERY_SECOND_LAYER,
    *COSINE_LOSS,
    *MASKED_DISTILLATION_LOSS,
    *TOP_K_TARGETS,
]

EQUIVALENT_MUTANTS = {
    "logit_matching_loss: gap = gap - gap.mean(dim=1, keepdim=True)": "The logits have two axes.",
}
