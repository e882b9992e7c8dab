"""Prove an assignment's tests: wrong answers lose points, and right ones never do."""

from __future__ import annotations

import json
import multiprocessing
import os
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from labgrade.authoring.mutants import mutants
from labgrade.authoring.shortcuts import REPLAY, shortcuts
from labgrade.authoring.source import BEGIN, END, Document, Source, with_answers
from labgrade.authoring.variants import Variant, alternatives, catalogue_of, mistakes
from labgrade.grading.grader import Grader
from labgrade.model.course import Assignment
from labgrade.model.result import Result
from labgrade.report.text import explain

MIN_ENTRIES = 2  # mistakes for each exercise, and alternatives for each graded one
MIN_SHARE = 0.9  # of the mistakes that public tests catch, and that are named


@dataclass
class Findings:
    figures: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def audit_all(assignments: Sequence[Assignment], *, mutate: bool, seeds: int) -> list[Findings]:
    """Give each a new process, so that its workers start with no other's secrets in memory."""
    context = multiprocessing.get_context("spawn")
    with context.Pool(min(len(assignments), os.cpu_count() or 1), maxtasksperchild=1) as pool:
        return pool.map(partial(audit, mutate=mutate, seeds=seeds), assignments, chunksize=1)


def audit(assignment: Assignment, *, mutate: bool = False, seeds: int = 0) -> Findings:
    with (
        Grader(replace(assignment, void=()), hidden=True) as grader,
        tempfile.TemporaryDirectory() as folder,
    ):
        auditor = _Auditor(grader, Path(folder))
        if mutate:
            auditor.mutants()
        elif seeds:
            auditor.seeds(seeds)
        else:
            auditor.blank_and_solved()
            auditor.mistakes()
            auditor.alternatives()
            auditor.shortcuts()
        return auditor.findings


class _Auditor:
    def __init__(self, grader: Grader, folder: Path) -> None:
        self._grader, self._path = grader, folder / grader.assignment.notebook.name
        self._assignment, self._source = grader.assignment, Source(grader.assignment)
        self._solved = self._source.solved(grader.manifest.notebook)
        self.findings = Findings()
        self._figures, self._complain = self.findings.figures, self.findings.problems.append

    def blank_and_solved(self) -> None:
        notebooks = {"blank": self._grader.manifest.notebook, "solved": self._solved}
        for (name, notebook), want in zip(notebooks.items(), (0, 100), strict=True):
            result = self._grade(notebook)
            self._figures[name] = f"{result.score:g}"
            if result.score != want:
                self._complain(f"The {name} notebook scores {result.score:g}. {_why(result)}")

    def mistakes(self) -> None:
        variants, counts = mistakes(self._assignment, self._source), Counter[str]()
        self._require_entries("mistakes", variants, self._grader.manifest.names)
        for variant in variants:
            own, *others = self._try(variant, self._dependents(variant.exercise)).exercises
            public = any(not outcome.passed for outcome in own.public)
            named = own.mistake if public else own.hidden_mistake
            caught = own.score < own.points or (not own.points and public)
            counts.update(caught=caught, public=public, named=named == variant.sentence)
            if not caught:
                self._complain(f"{variant.label}: this mistake loses no points.")
            elif {own.mistake, own.hidden_mistake} - {"", variant.sentence}:
                self._complain(f"{variant.label}: it is named wrongly, as '{named}'")
            elif not (public and named):
                lack = "not named" if public else "caught only by hidden tests"
                self.findings.remarks.append(f"{variant.label}: {lack}.")
            for other in others:
                if other.score < other.points:
                    self._complain(f"{variant.label}: it costs points in `{other.name}` too.")
        self._figures["mistakes"] = str(len(variants))
        self._figures.update({key: str(counts[key]) for key in ("caught", "public", "named")})
        for key, verb in (("public", "caught by public tests"), ("named", "named")):
            if counts[key] < MIN_SHARE * len(variants):
                self._complain(f"Only {counts[key]} of {len(variants)} mistakes are {verb}.")

    def alternatives(self) -> None:
        variants, passed = alternatives(self._assignment, self._source), 0
        graded = [each.name for each in self._grader.manifest.exercises if each.hidden_points]
        self._require_entries("alternatives", variants, graded)
        for variant in variants:
            result = self._try(variant, self._dependents(variant.exercise))
            # Those that use it may need their second chance, but must not lose a point.
            fails = bool(result.exercises[0].failures) or result.score < result.points
            if fails:
                self._complain(f"{variant.label}: this right answer fails. {_why(result)}")
            passed += not fails
        self._figures["alternatives"] = f"{passed}/{len(variants)}"

    def shortcuts(self) -> None:
        variants, stopped = list(shortcuts(self._grader, self._source)), 0
        for variant in variants:
            (result,) = self._try(variant).exercises
            counted = [
                each for each in result.outcomes if each.case.hidden or variant.label != REPLAY
            ]
            if paid := [each.case.id for each in counted if each.score]:
                self._complain(f"`{variant.exercise}`: {variant.label} passes {', '.join(paid)}.")
            stopped += not paid
        self._figures["shortcuts"] = f"{stopped}/{len(variants)}"

    def mutants(self) -> None:
        equivalent = catalogue_of(self._assignment).get("EQUIVALENT_MUTANTS", {})
        variants = list(mutants(self._source))
        survivors = [each.label for each in variants if not _why(self._try(each))]
        for label in dict.fromkeys(survivors):
            if label not in equivalent:
                self._complain(f"Survives: {label!r}")
        for label in equivalent.keys() - survivors:
            self._complain(f"Listed as equivalent, but it does not survive: {label!r}")
        self._figures["mutants"] = str(len(variants))
        self._figures["killed"] = str(len(variants) - len(survivors))
        self._figures["equivalent"] = str(sum(label in equivalent for label in survivors))

    def seeds(self, count: int) -> None:
        """Try right answers that draw random numbers, on many other draws."""
        references = [
            Variant(n, cell.text, cell.place) for n, cell in self._source.exercises.items()
        ]
        right = references + alternatives(self._assignment, self._source)
        random = {each.exercise for each in references if _draws(each.code)}
        variants, failures = [each for each in right if each.exercise in random], 0
        for variant in variants:
            for self._grader.suite.worker_seed in range(count):
                if why := _why(self._try(variant)):
                    self._complain(f"{variant.label}: seed {self._grader.suite.worker_seed}: {why}")
                    failures += 1
        self._figures["random answers"] = str(len(variants))
        self._figures["runs"] = str(len(variants) * count)
        self._figures["false failures"] = str(failures)

    def _try(self, variant: Variant, others: Collection[str] = ()) -> Result:
        notebook = with_answers(self._solved, {variant.exercise: variant.code})
        return self._grade(notebook, [variant.exercise, *others])

    def _grade(self, notebook: Document, only: Collection[str] = ()) -> Result:
        self._path.write_text(json.dumps(notebook), encoding="utf-8")
        return self._grader.grade(self._path, only=only)

    def _dependents(self, name: str) -> list[str]:
        reach, exercises = self._grader.reference.reach, self._grader.manifest.exercises
        return [
            e.name for e in exercises if e.name != name and name in reach([e.name, *e.test_needs])
        ]

    def _require_entries(self, kind: str, variants: list[Variant], names: Collection[str]) -> None:
        counts = Counter(variant.exercise for variant in variants)
        for name in names:
            if counts[name] < MIN_ENTRIES:
                self._complain(f"`{name}` has {counts[name]} {kind}, and needs {MIN_ENTRIES}.")


def _why(result: Result) -> str:
    failures = (f"{o.case.id}\n{explain(o.failure)}" for o in result.outcomes if o.failure)
    return next(failures, result.refusal)


def _draws(code: str) -> bool:
    solution = "".join(part.partition(END)[0] for part in code.split(BEGIN)[1:])
    return any(word in solution for word in ("rand", "rng", "multinomial", "bernoulli"))
