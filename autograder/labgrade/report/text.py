"""The words that every report shares. Whatever a student may have written stays plain text."""

from __future__ import annotations

import re
from textwrap import indent

from labgrade.model.result import Failure, Outcome
from labgrade.model.words import rounded

MAX_CHARACTERS = 6_000
_PRINTED_LINES, _PRINTED_WIDTH = 8, 160
# Control characters, those that reverse the text, and halves of a surrogate pair.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: str, limit: int = MAX_CHARACTERS) -> str:
    """Spell out the characters that could act on a display, and cut the text at `limit`."""
    shown = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text[: limit + 1])
    if len(shown) > limit:
        return f"{shown[:limit]} [cut short]"
    return shown


def points(value: float) -> str:
    """Return a number of points as every report writes it."""
    return rounded(value)


def fraction(score: float, most: float) -> str:
    """Return a score as in "3/5", or "extra" for work that carries no points."""
    if not most:
        return "extra"
    return f"{points(score)}/{points(most)}"


def claim(outcome: Outcome) -> str:
    """Return what a test says must hold, marked if the test is hidden."""
    case = outcome.case
    if case.twin_of:
        return f"{case.claim} (other inputs)"
    if case.hidden:
        return f"{case.claim} (hidden)"
    return case.claim


def explain(failure: Failure, *, hint: bool = True) -> str:
    """Return all that is known about a failure, including the test's inputs and expected values."""
    parts = [failure.summary, indent(failure.where, "  "), failure.details]
    if failure.printed.strip():
        parts += ["Your code printed:", indent(_first_lines(failure.printed), "  ")]
    if hint and failure.hint:
        parts.append(f"Hint: {failure.hint}")
    return clean("\n".join(filter(None, parts)))


def _first_lines(printed: str) -> str:
    lines = printed.rstrip().split("\n")
    shown = [line[:_PRINTED_WIDTH] for line in lines[:_PRINTED_LINES]]
    if len(lines) > _PRINTED_LINES:
        shown.append("...")
    return "\n".join(shown)
