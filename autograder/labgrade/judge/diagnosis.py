"""Name a mistake by how it behaves: the same tests fail, with the same wrong values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labgrade.judge.values import Array, Mismatch, Tolerance, numbers
from labgrade.model.result import Evidence, Outcome

_PROJECTIONS = 6
_MAX_SKETCHED = 100_000
_NAN, _INFINITY = 12_345.0, 54_321.0

Signature = Mapping[str, Evidence]  # the failed tests, by id


@dataclass(frozen=True)
class KnownMistake:
    """A catalogued mistake, and how the tests fail on it."""

    exercise: str
    sentence: str
    signature: Signature


def evidence_of(check: int, found: Mismatch, got: Any, tolerance: Tolerance) -> Evidence:
    """Reduce the wrong value of a test's `check`-th comparison to a few numbers."""
    flat = np.concatenate([np.zeros(0), *numbers(got)])[:_MAX_SKETCHED]
    finite = flat[np.isfinite(flat)].clip(-1e30, 1e30)
    marked = np.nan_to_num(flat, nan=_NAN, posinf=_INFINITY, neginf=-_INFINITY).clip(-1e30, 1e30)
    signs = np.random.RandomState(0).choice([-1.0, 1.0], (_PROJECTIONS, flat.size))
    return Evidence(
        kind="value",
        detail=f"{check} {found.problem} {getattr(found.got, 'shape', '')} {flat.size}",
        sketch=tuple(float(f"{each:.8g}") for each in signs @ marked),
        tolerance=float(f"{np.linalg.norm(tolerance.atol + tolerance.rtol * np.abs(finite)):.2g}"),
        telling=_is_telling(finite),
    )


def _is_telling(finite: Array) -> bool:
    varied = len(np.unique(finite)) > (1 if finite.size >= 16 else 2)
    return varied or bool((finite % 1).any() or (np.abs(finite) > 100).any())


def signature_of(outcomes: Iterable[Outcome]) -> Signature:
    """Return how each failed test failed."""
    return {each.case.id: each.failure.evidence for each in outcomes if each.failure}


def agree(one: Evidence, other: Evidence) -> bool:
    """Whether two failures of one test look the same, within its tolerance."""
    if one.kind == other.kind == "error":  # which exception comes first depends on the spelling
        return True
    return (one.kind, one.detail) == (other.kind, other.detail) and all(
        abs(a - b) <= max(one.tolerance, other.tolerance)
        for a, b in zip(one.sketch, other.sketch, strict=True)
    )


def same_behaviour(one: Signature, other: Signature) -> bool:
    """Whether the same tests fail, each in the same way."""
    return one.keys() == other.keys() and all(agree(one[test], other[test]) for test in one)


def known_mistakes(
    runs: Iterable[tuple[str, Sequence[Outcome]]], earlier: Sequence[KnownMistake]
) -> list[KnownMistake]:
    """Return a record of each sentence whose outcomes have a failure.

    An `earlier` record stays if it still fits, since last bits differ between machines.
    """
    records = []
    for sentence, outcomes in runs:
        signature = signature_of(outcomes)
        if signature:
            same = [each for each in earlier if each.sentence == sentence]
            fitting = [each for each in same if same_behaviour(each.signature, signature)]
            fitting.append(KnownMistake(outcomes[0].case.exercise, sentence, signature))
            records.append(fitting[0])
    return records


def diagnose(outcomes: Sequence[Outcome], known: Iterable[KnownMistake]) -> str:
    """Return the sentence of the one mistake that behaves like this, if the match means much."""
    seen = signature_of(outcomes)
    exercise = outcomes[0].case.exercise
    matches = [
        mistake
        for mistake in known
        if seen and mistake.exercise == exercise and same_behaviour(seen, mistake.signature)
    ]
    if len({mistake.sentence for mistake in matches}) != 1:
        return ""
    if any(evidence.telling for evidence in seen.values()):
        return matches[0].sentence
    # Zeros, NaN or an exception come about in many ways, unless the other tests pass.
    suggestive = any(
        evidence.kind in ("value", "changed")
        or (evidence.kind == "error" and evidence == mistake.signature[test])
        for mistake in matches
        for test, evidence in seen.items()
    )
    return matches[0].sentence if suggestive and len(seen) < len(outcomes) else ""
