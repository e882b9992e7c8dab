"""The assignments that notebooks are generated from, read without the grader's help."""

import ast
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]

_VALUES = "np.linspace(-1, 1, 12), *classic_mdp(), 0.9"
_POLICY = "np.full(12, 2), *classic_mdp(), 0.9"
_EPISODES = "[rollout(Environment(*classic_mdp(), 7, 9), np.arange(12) % 2, s) for s in range(9)]"
_LOGITS = "torch.randn(4, 5), torch.randn(4, 5)"
_LABELS = "torch.tensor([0, 3, 1, 4])"

# For each exercise with points: a call of it, a piece of the reference, and a wrong replacement.
# No replacement may make another exercise loop for ever, which would cost a test's time limit.
_EXERCISES = {
    "a5_gridworld": {
        "grid_mdp": ("grid_mdp(CLASSIC, living_reward=-0.04)", "(0, 1 - noise)", "(2, 1 - noise)"),
        "Environment": (_EPISODES, "self.steps += 1", "self.steps += 2"),
        "rollout": (_EPISODES, "np.array(states)", "np.array(states[1:])"),
        "discounted_returns": (
            "discounted_returns(np.array([1.0, 0.0, 2.0, 4.0]), gamma=0.5)",
            "gamma * future",
            "future",
        ),
        "q_values": (f"q_values({_VALUES})", "gamma * values", "values"),
        "bellman_update": (f"bellman_update({_VALUES})", ".max(", ".mean("),
        "value_iteration": (
            "value_iteration(*classic_mdp(), 0.9)",
            "return updated",
            "return updated / 2",
        ),
        "greedy_policy": (f"greedy_policy({_VALUES})", ".argmax(", ".argmin("),
        "policy_evaluation": (f"policy_evaluation({_POLICY})", ", paid)", ", paid + 1)"),
        "policy_iteration": (
            f"policy_iteration({_POLICY})",
            "return policies",
            "return policies[:1]",
        ),
        "epsilon_greedy": (
            "[epsilon_greedy(np.arange(4.0), 0.4, np.random.default_rng(s)) for s in range(9)]",
            ".argmax()",
            ".argmin()",
        ),
        "q_learning_update": (
            "q_learning_update(np.arange(6.0).reshape(3, 2), 0, 1, 0.5, 2, False, 0.25, 0.9)",
            "gamma * future",
            "future",
        ),
    },
    "a4_distillation": {
        "soft_targets": ("soft_targets(torch.randn(4, 5), temperature=2.0)", "/ temp", "* temp"),
        "entropy": ("entropy(torch.randn(4, 5).softmax(-1))", "-terms", "terms"),
        "kl_divergence": (f"kl_divergence({_LOGITS})", "log_p.exp()", "log_q.exp()"),
        "distillation_loss": (f"distillation_loss({_LOGITS}, {_LABELS}, 2.0, 0.7)", "**2", ""),
        "distillation_step": (
            "distillation_step((pupil := nn.Linear(3, 5)), nn.Linear(3, 5), "
            f"torch.optim.SGD(pupil.parameters(), 0.1), torch.randn(4, 3), {_LABELS}, 2.0, 0.7)",
            "temperature, alpha)",
            "temperature, 1 - alpha)",
        ),
        "ensemble_targets": ("ensemble_targets(torch.randn(3, 4, 5), 2.0)", ".mean(", ".sum("),
        "soft_loss_gradient": (f"soft_loss_gradient({_LOGITS}, 2.0)", "temperature * gap", "gap"),
        "logit_matching_loss": (f"logit_matching_loss({_LOGITS})", ".mean() / 2", ".mean()"),
        "every_second_layer": (
            "[*every_second_layer(nn.ModuleList(nn.Linear(2, 2) for _ in range(4))).parameters()]",
            "[::2]",
            "[1::2]",
        ),
        "cosine_loss": (
            "cosine_loss(torch.randn(2, 3, 4), torch.randn(2, 3, 4), torch.eye(2, 3) == 0)",
            "(1 - cosines)",
            "cosines",
        ),
        "masked_distillation_loss": (
            "masked_distillation_loss(torch.randn(1, 3, 5), torch.randn(1, 3, 5), "
            "torch.tensor([[2, -100, 0]]), 2.0, 0.7)",
            "temperature, alpha)",
            "temperature, 1 - alpha)",
        ),
    },
}
# The tests call these thousands of times, so a slow line in one would run into the time limit.
_CALLED_OFTEN = {
    *("Environment", "rollout", "q_values", "bellman_update", "greedy_policy"),
    *("policy_evaluation", "epsilon_greedy", "q_learning_update"),
}
# What an answer needs above it when it is moved to a file.
_HEADERS = {
    "a5_gridworld": "import numpy as np\n\nMOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))",
    "a4_distillation": (
        "import copy\n\nimport torch\nimport torch.nn.functional as F\nfrom torch import Tensor, nn"
    ),
}


@dataclass(frozen=True)
class Exercise:
    """An exercise's source in three states, and an expression that calls it."""

    name: str
    stub: str
    right: str
    wrong: str
    call: str
    traits: frozenset[str]  # the tags that a habit may ask for


@dataclass(frozen=True)
class Lab:
    """A released notebook, and its exercises in the notebook's order."""

    name: str
    document: dict
    exercises: dict[str, Exercise]
    imports: str  # the given cell of imports
    header: str

    def module_for(self, name: str) -> str:
        """Return what a file needs above an answer: imports, and the exercises that it calls."""
        needed = [self.exercises[name]]
        for other in reversed(self.exercises.values()):
            if other not in needed and any(f"{other.name}(" in each.right for each in needed):
                needed.append(other)
        return "\n\n\n".join([self.header, *(each.right for each in reversed(needed[1:]))])


@cache
def load_lab(name: str) -> Lab:
    """Read an assignment's released notebook and its solutions."""
    document = json.loads((ROOT / "assignments" / name / f"{name}.ipynb").read_bytes())
    sources = {cell["id"]: "".join(cell["source"]) for cell in document["cells"]}
    solutions = (ROOT / "solutions" / name / f"{name}.py").read_text(encoding="utf-8")
    solutions = re.sub(r" *### (BEGIN|END) SOLUTION\n", "", solutions)
    lines = solutions.splitlines()
    definitions = {
        node.name: "\n".join(lines[node.lineno - 1 : node.end_lineno])
        for node in ast.parse(solutions).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
    exercises = {}
    for exercise, (call, old, new) in _EXERCISES[name].items():
        right = definitions[exercise]
        before, found, after = right.rpartition(old)
        assert found, f"The reference's {exercise} no longer holds {old!r}."
        traits = {name[:2], exercise, "class" if right.startswith("class") else "function"}
        if exercise not in _CALLED_OFTEN:
            traits.add("seldom")
        exercises[exercise] = Exercise(
            exercise, sources[exercise], right, before + new + after, call, frozenset(traits)
        )
    imports = next(source for source in sources.values() if "from labkit." in source)
    return Lab(name, document, exercises, imports, _HEADERS[name])
