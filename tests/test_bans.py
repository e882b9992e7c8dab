"""A ban is on what an answer calls while it is tested, by whatever road."""

import pytest
from desk import COURSE, solved
from support import told

LOSS = "def masked_lm_loss(logits, labels):\n    return {}(logits.flatten(0, 1), labels.flatten())"
SCORE = "def edge_score(source, relation, destination):\n    return {}"
GRADIENT = """
def soft_loss_gradient(student_logits, teacher_logits, temperature):
    with torch.inference_mode(False):
        x, target = student_logits.clone(), (teacher_logits.clone() / temperature).softmax(-1)
        def loss(x):
            return -temperature**2 * (target * (x / temperature).log_softmax(-1)).sum() / len(x)
        {}
"""
MINE = {"mine.py": "import torch\ndef loss(x, y): return torch.nn.functional.cross_entropy(x, y)"}
COSINE = "cosine(source + relation, destination, dim=-1)"

BANNED = {
    "a module that was moved": (
        "masked_lm_loss",
        ["criterion = nn.CrossEntropyLoss()\ncriterion.to('cpu')", LOSS.format("criterion")],
        "CrossEntropyLoss",
    ),
    "a subclass": (
        "masked_lm_loss",
        ["class Mine(nn.CrossEntropyLoss): pass", LOSS.format("Mine()")],
        "CrossEntropyLoss",
    ),
    "an import under try": (
        "masked_lm_loss",
        [
            "try:\n    import torch.nn.functional as G\nexcept ImportError:\n    G = None",
            LOSS.format("G.cross_entropy"),
        ],
        "cross_entropy",
    ),
    "an extra exercise": (
        "masked_lm_loss",
        [
            LOSS.format("language_probabilities"),
            "def language_probabilities(x, y): return nn.functional.cross_entropy(x, y)",
        ],
        "cross_entropy",
    ),
    "a draft kept under another name": (
        "masked_lm_loss",
        [
            LOSS.format("nn.functional.cross_entropy"),
            "draft = masked_lm_loss",
            "def masked_lm_loss(logits, labels): return draft(logits, labels)",
        ],
        "cross_entropy",
    ),
    "a helper file": ("masked_lm_loss", ["import mine", LOSS.format("mine.loss")], "cross_entropy"),
    "a computed name": (
        "masked_lm_loss",
        [LOSS.format("getattr(nn.functional, 'cross_' + 'entropy')")],
        "cross_entropy",
    ),
    "an alias of a function in C": (
        "edge_score",
        ["cosine = F.cosine_similarity", SCORE.format(COSINE)],
        "cosine_similarity",
    ),
    "one kept in a list": (
        "edge_score",
        ["kept = [F.cosine_similarity]", SCORE.format(COSINE.replace("cosine", "kept[0]"))],
        "cosine_similarity",
    ),
    "a partial of one": (
        "edge_score",
        ["import functools\ncosine = functools.partial(F.cosine_similarity)", SCORE.format(COSINE)],
        "cosine_similarity",
    ),
    "backward": (
        "soft_loss_gradient",
        [GRADIENT.format("loss(x.requires_grad_()).backward(); return x.grad")],
        "backward",
    ),
    "grad_and_value": (
        "soft_loss_gradient",
        [GRADIENT.format("return torch.func.grad_and_value(loss)(x)[0]")],
        "grad",
    ),
}
OWNERS = {"masked_lm_loss": "a1", "edge_score": "a2", "soft_loss_gradient": "a4"}


@pytest.mark.parametrize("case", BANNED)
def test_a_banned_call_earns_nothing_and_is_named(grade, case):
    exercise, cells, name = BANNED[case]
    notebook = solved(OWNERS[exercise]).answer(exercise, "").add(*cells)
    result = grade(COURSE.assignment(OWNERS[exercise]), notebook, MINE, only=[exercise])
    assert result.score == 0
    assert f"may not use `{name}`" in told(result)


@pytest.mark.parametrize(
    "line, scratch",
    [
        ("scale", "scale = torch.ones(1)\nscale.mul(torch.autograd.grad(x.sum(), x)[0])"),
        ("grad()", "def grad(): pass"),
        ("student_logits.grad", "pass"),
        ("if False: torch.autograd.grad()", "pass"),
    ],
)
def test_a_scratch_line_or_a_namesake_is_no_banned_call(grade, line, scratch):
    name = "soft_loss_gradient"
    answer = solved("a4").source(name).replace("    gap =", f"    {line}\n    gap =")
    notebook = solved("a4").answer(name, answer).add("x = torch.ones(1).requires_grad_()", scratch)
    result = grade(COURSE.assignment("a4"), notebook, only=[name])
    assert result.score == result.points, told(result)
