"""The words that every report shares. Whatever a student may have written stays plain text."""

from __future__ import annotations

import re
from textwrap import indent

from labgrade.model.result import ExerciseResult, Failure, Outcome

MAX_CHARACTERS = 6_000
# Control characters, those that reverse the text, and halves of a surrogate pair.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: str, limit: int = MAX_CHARACTERS) -> str:
    shown = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text[:limit])
    return shown + " [cut short]" * (len(text) > limit)


def points(value: float) -> str:
    return f"{round(value, 2):g}"


def fraction(score: float, most: float) -> str:
    return f"{points(score)}/{points(most)}" if most else "extra"


def explain(failure: Failure, *, hint: bool = True) -> str:
    parts = [failure.summary, indent(failure.where, "  "), failure.details]
    if failure.printed.strip():
        lines = failure.printed.rstrip().split("\n")
        shown = [line[:160] for line in lines[:8]] + ["..."] * (len(lines) > 8)
        parts += ["Your code printed:", indent("\n".join(shown), "  ")]
    if hint and failure.hint:
        parts.append(f"Hint: {failure.hint}")
    return clean("\n".join(filter(None, parts)))


def lead(exercise: ExerciseResult, *, hidden: bool = True) -> str:
    """The most useful thing to say about a failed exercise as a whole."""
    if exercise.fix_first:
        return f"Fix `{exercise.fix_first}` first: this exercise uses it."
    return clean(exercise.advice or exercise.mistake or exercise.hidden_mistake * hidden)


def distinct_failures(exercise: ExerciseResult) -> list[tuple[list[str], Failure]]:
    """Each failure with the claims that it breaks. One exception in five tests is shown once."""
    groups: dict[object, tuple[list[str], Failure]] = {}
    for outcome in exercise.failures:
        if failure := outcome.failure:
            key = (
                outcome.case.claim if failure.cause == "wrong" else (failure.summary, failure.where)
            )
            claims = groups.setdefault(key, ([], failure))[0]
            claims += [claim(outcome)] * (claim(outcome) not in claims)
    return list(groups.values())


def claim(outcome: Outcome) -> str:
    case = outcome.case
    return case.claim + (" (other inputs)" if case.twin_of else " (hidden)" if case.hidden else "")
