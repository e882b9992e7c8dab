"""Prove an assignment's tests: wrong answers lose points, and right ones never do."""

from __future__ import annotations

import json
import multiprocessing
import os
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from labgrade.authoring.markers import solution_lines
from labgrade.authoring.mutants import mutants
from labgrade.authoring.notebooks import Document, with_answers
from labgrade.authoring.shortcuts import REPLAY, shortcuts
from labgrade.authoring.source import Source
from labgrade.authoring.variants import Variant, alternatives, catalogue_of, mistakes
from labgrade.grading.grader import Grader, load_reference, open_grader
from labgrade.model.course import Assignment
from labgrade.model.notebook import cells_of
from labgrade.model.result import ExerciseResult, Result, total
from labgrade.report.text import explain
from labgrade.submission.program import Program

MIN_ENTRIES = 2  # mistakes for each exercise, and alternatives for each graded one
MIN_SHARE = 0.9  # of the mistakes that public tests catch, and that are named
_UNCONFINED = (
    "that right answers pass when they are confined, as on Gradescope. That needs Linux with "
    "Landlock and libseccomp. Gradescope will try the reference as it builds its image."
)


@dataclass
class Findings:
    """What one audit found. Any problem fails it. A remark does not, nor what is unproved."""

    figures: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unproved: list[str] = field(default_factory=list)  # each completes "It could not prove"


def audit_all(assignments: Sequence[Assignment], *, mutate: bool, seeds: int) -> list[Findings]:
    """Audit several assignments side by side, and return their findings in the same order."""

    # A process that has read no secret can fork its workers, which saves importing torch twice.
    # It is not one of multiprocessing.Pool's, since those may not spawn workers.
    def in_new_process(assignment: Assignment) -> Findings:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(audit, assignment, mutate=mutate, seeds=seeds).result()

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(in_new_process, assignments))


def audit(assignment: Assignment, *, mutate: bool = False, seeds: int = 0) -> Findings:
    """Grade an assignment's catalogues, or else its mutants, or its random answers on `seeds`."""
    with (
        open_grader(replace(assignment, void=()), hidden=True, confined="if possible") as grader,
        tempfile.TemporaryDirectory() as folder,
    ):
        auditor = _Auditor(grader, Path(folder))
        if mutate:
            auditor.mutants()
        elif seeds:
            auditor.seeds(seeds)
        else:
            auditor.blank_and_solved()
            auditor.skipped()
            auditor.mistakes()
            auditor.alternatives()
            auditor.shortcuts()
        if not grader.sandbox.is_confined:
            auditor.findings.unproved.append(_UNCONFINED)
        return auditor.findings


class _WithoutScratch(Program):
    """A notebook whose answers read all that was added to it, so that its whole run adds nothing.

    That run would cost two new workers, which take seconds each where they cannot be forked.
    """

    def is_worth_running(self, exercise: str, *, whole: bool) -> bool:
        """Whether the short plan is meant, and could make the exercise pass."""
        return not whole and super().is_worth_running(exercise, whole=False)


class _Auditor:
    """Each public method grades one kind of variant, and adds to `findings`."""

    def __init__(self, grader: Grader, folder: Path) -> None:
        self._grader, self._path = grader, folder / grader.assignment.notebook.name
        self._assignment, self._source = grader.assignment, Source(grader.assignment)
        self._solved = self._source.solved(grader.manifest.notebook)
        self._reference = load_reference(grader.assignment, grader.manifest)
        self._launcher = grader.sandbox.start(grader.assignment)
        self._shares_worker = not self._launcher.is_quick  # between variants, for lack of fork
        self.findings = Findings()
        self._figures, self._complain = self.findings.figures, self.findings.problems.append

    def blank_and_solved(self) -> None:
        """The blank notebook earns nothing, and the solved one every point."""
        points = total(case.points for case in self._grader.suite().cases)
        blank = self._grader.manifest.notebook
        for name, notebook, expected in (("blank", blank, 0), ("solved", self._solved, points)):
            result = self._grade(notebook)
            self._figures[name] = f"{result.score:g}"
            if result.score != expected:
                self._complain(f"The {name} notebook scores {result.score:g}. {_why(result)}")

    def skipped(self) -> None:
        """Skipping the optional exercises, one or all, costs nothing on the others."""
        manifest = self._grader.manifest
        stubs = {cell.id: cell.source for cell in manifest.cells}
        used = [[name] for name in manifest.optional_names if self._dependents(name)]
        if len(used) > 1:
            used.append(manifest.optional_names)
        for names in used:
            notebook = with_answers(self._solved, {name: stubs[name] for name in names})
            for other in self._grade(notebook).exercises:
                if other.name not in names and other.score < other.points:
                    self._complain(f"Skipping {', '.join(names)} costs points in `{other.name}`.")

    def mistakes(self) -> None:
        """Each mistake loses points on its own exercise alone, and most are named."""
        variants, counts = mistakes(self._assignment, self._source), Counter[str]()
        claim = "that plausible wrong answers lose points"
        self._count_entries("mistakes", variants, self._grader.manifest.names, claim)
        for variant in variants:
            own, *others = self._try(variant, self._dependents(variant.exercise)).exercises
            counts.update(key for key, holds in self._judge_mistake(variant, own).items() if holds)
            for other in others:
                if other.score < other.points:
                    self._complain(f"{variant.label}: it costs points in `{other.name}` too.")
        self._figures["mistakes"] = str(len(variants))
        for key in ("caught", "public", "named"):
            self._figures[key] = str(counts[key])
        for key, verb in (("public", "caught by public tests"), ("named", "named")):
            if counts[key] + counts[f"cannot be {key}"] < MIN_SHARE * len(variants):
                self._complain(f"Only {counts[key]} of {len(variants)} mistakes are {verb}.")

    def alternatives(self) -> None:
        """Each right answer passes its own tests, and costs no point elsewhere."""
        variants, passed = alternatives(self._assignment, self._source), 0
        claim = "that right answers written differently pass"
        self._count_entries("alternatives", variants, self._grader.manifest.graded_names, claim)
        for variant in variants:
            result = self._try(variant, self._dependents(variant.exercise))
            # Those that use it may need their second chance, but must not lose a point.
            if result.exercises[0].failures or result.score < result.points:
                self._complain(f"{variant.label}: this right answer fails. {_why(result)}")
            else:
                passed += 1
        self._figures["alternatives"] = f"{passed}/{len(variants)}"

    def shortcuts(self) -> None:
        """An answer that does none of the work earns nothing."""
        variants, stopped = list(shortcuts(self._grader, self._source, self._reference)), 0
        for variant in variants:
            (result,) = self._try_shortcut(variant).exercises
            earned = [outcome.case for outcome in result.outcomes if outcome.score]
            earned = [case for case in earned if case.id not in variant.spared]
            if variant.label == REPLAY:  # which no public test can stop
                earned = [case for case in earned if case.hidden]
            if earned:
                ids = ", ".join(case.id for case in earned)
                self._complain(f"`{variant.exercise}`: {variant.label} passes {ids}.")
            else:
                stopped += 1
        self._figures["shortcuts"] = f"{stopped}/{len(variants)}"

    def mutants(self) -> None:
        """Each mechanical change to the reference fails a test, or is listed as equivalent."""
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
            notebook = with_answers(self._solved, {variant.exercise: variant.code})
            program = Program(cells_of(notebook), self._grader.manifest)
            for seed in range(count):
                grader = self._grader.with_suite(replace(self._grader.suite(), seed_offset=seed))
                why = _why(grader.grade_program(program, [variant.exercise]))
                if why:
                    self._complain(f"{variant.label}: seed {seed}: {why}")
                    failures += 1
        self._figures["random answers"] = str(len(variants))
        self._figures["runs"] = str(len(variants) * count)
        self._figures["false failures"] = str(failures)

    def _judge_mistake(self, variant: Variant, result: ExerciseResult) -> dict[str, bool]:
        """Report on one mistake, and return whether it was caught, in public, and named."""
        public = any(not outcome.passed for outcome in result.public)
        # An extra exercise has no points to lose.
        caught = result.score < result.points or (not result.points and bool(result.failures))
        sentence = result.mistake if public else result.hidden_mistake
        named = sentence == variant.sentence
        wrong_sentences = {result.mistake, result.hidden_mistake} - {"", variant.sentence}
        if not caught:
            self._complain(f"{variant.label}: this mistake loses no points.")
        elif wrong_sentences:
            self._complain(f"{variant.label}: it is named wrongly, as '{min(wrong_sentences)}'")
        elif not public:
            self.findings.remarks.append(f"{variant.label}: caught only by hidden tests.")
        elif not named:
            self.findings.remarks.append(f"{variant.label}: not named.")
        # A public test may not reveal a value, so it cannot always tell a wrong one.
        is_value = self._grader.manifest.values.issuperset(
            self._grader.manifest.answers_of(result.name)
        )
        excused = is_value and caught and not public
        return {"caught": caught, "public": public, "named": named, "cannot be public": excused}

    def _try(self, variant: Variant, others: Collection[str] = ()) -> Result:
        notebook = with_answers(self._solved, {variant.exercise: variant.code})
        return self._grade(notebook, [variant.exercise, *others])

    def _try_shortcut(self, variant: Variant) -> Result:
        if not self._shares_worker:
            return self._try(variant)
        self._replace_spoilt_worker([variant.exercise])
        cells = cells_of(with_answers(self._solved, {variant.exercise: variant.code}))
        program = _WithoutScratch(cells, self._grader.manifest)
        return self._grader.grade_program(program, [variant.exercise])

    def _grade(self, notebook: Document, only: Collection[str] = ()) -> Result:
        self._replace_spoilt_worker(only)
        self._path.write_text(json.dumps(notebook), encoding="utf-8")
        return self._grader.grade(self._path, only=only)

    def _replace_spoilt_worker(self, exercises: Collection[str]) -> None:
        """Keep a shared worker only while the reference passes in it."""
        if self._shares_worker and _why(self._grader.grade_program(self._reference, exercises)):
            self._launcher.discard()

    def _dependents(self, name: str) -> list[str]:
        """Return the other exercises whose reference or tests use this one."""
        return [
            other.name
            for other in self._grader.manifest.exercises
            if other.name != name and name in self._reference.exercises_used(other.roots)
        ]

    def _count_entries(
        self, kind: str, variants: list[Variant], names: Collection[str], claim: str
    ) -> None:
        """Report the exercises that have too few entries in a catalogue to prove its claim."""
        counts = Counter(variant.exercise for variant in variants)
        lacking = [name for name in names if counts[name] < MIN_ENTRIES]
        if self._assignment.require_catalogues:
            for name in lacking:
                self._complain(f"`{name}` has {counts[name]} {kind}, and needs {MIN_ENTRIES}.")
        elif lacking:
            self.findings.unproved.append(
                f"{claim}, for {', '.join(lacking)}. That takes {MIN_ENTRIES} entries for each "
                f"in solutions/{self._assignment.name}/{kind}.py."
            )


def _why(result: Result) -> str:
    """Describe the first failure, or return "" if there is none."""
    for outcome in result.outcomes:
        if outcome.failure:
            return f"{outcome.case.id}\n{explain(outcome.failure)}"
    return result.refusal


def _draws(code: str) -> bool:
    """Whether a cell's solution seems to draw random numbers."""
    lines = code.split("\n")
    solution = "\n".join(lines[number - 1] for number in solution_lines(code))
    return any(word in solution for word in ("rand", "rng", "multinomial", "bernoulli"))
