"""What a release says about an assignment, so that a blank notebook needs no pytest or torch."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

from labgrade.model.course import Assignment, Limits
from labgrade.model.errors import Fault, Refusal
from labgrade.model.notebook import Cell, cells_of, notebook_text
from labgrade.model.result import Case, ExerciseResult, total

# The first entry of each JSON file that `release` writes.
GENERATED = {"generated": "by `labgrade release`; do not edit"}


@dataclass(frozen=True)
class Exercise:
    """What students write in one cell, and what its tests declare."""

    name: str
    test_needs: tuple[str, ...]  # the other names that its tests use, whatever the answer calls
    bans: tuple[str, ...]
    hidden_points: float
    is_bonus: bool = False  # its points are above the total
    definitions: tuple[str, ...] = ()  # its functions and classes, unless `name` is all there is
    values: tuple[str, ...] = ()  # the variables that students assign
    seconds: float | None = None  # for each test, in place of the course's limit
    memory_mb: float | None = None

    @property
    def answers(self) -> tuple[str, ...]:
        """The globals that students define. `name` need not be one of them."""
        return (*self.definitions, *self.values) or (self.name,)

    @property
    def roots(self) -> tuple[str, ...]:
        """The names that its tests look up, starting with its own."""
        return (*self.answers, *self.test_needs)

    def limits(self, course: Limits) -> Limits:
        """Return the course's limits, with its own in their place."""
        seconds, memory_mb = self.seconds or course.test_seconds, self.memory_mb or course.memory_mb
        return replace(course, test_seconds=seconds, memory_mb=memory_mb)


@dataclass(frozen=True)
class Manifest:
    """The exercises, public tests and notebook of one release. It holds nothing secret."""

    exercises: tuple[Exercise, ...]
    cases: tuple[Case, ...]  # the public tests
    notebook: dict[str, Any]  # as released
    files: tuple[str, ...] = ()  # the pictures and data that go with it, by their paths from it

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The cells of the notebook as released."""
        return cells_of(self.notebook)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The exercises' names, in the notebook's order."""
        return tuple(exercise.name for exercise in self.exercises)

    @cached_property
    def answers(self) -> dict[str, Exercise]:
        """Each global that students define, with its exercise."""
        return {name: exercise for exercise in self.exercises for name in exercise.answers}

    @cached_property
    def values(self) -> frozenset[str]:
        """The answers that are variables, and not functions or classes."""
        return frozenset(name for exercise in self.exercises for name in exercise.values)

    @cached_property
    def points(self) -> dict[str, float]:
        """What each exercise is worth, public and hidden tests together."""
        return {
            each.name: total(
                [each.hidden_points, *(c.points for c in self.cases if c.exercise == each.name)]
            )
            for each in self.exercises
        }

    @cached_property
    def bonus_names(self) -> list[str]:
        """The names of the exercises whose points are above the total."""
        return [each.name for each in self.exercises if each.is_bonus]

    @property
    def optional_names(self) -> list[str]:
        """The names of the exercises that full marks do not need: extras and bonuses."""
        return [name for name in self.names if name in self.bonus_names or not self.points[name]]

    @property
    def bonus_points(self) -> float:
        """What the bonus exercises are worth together."""
        return total(self.points[name] for name in self.bonus_names)

    @property
    def graded_names(self) -> list[str]:
        """The names of the exercises that have points, public or hidden."""
        return [name for name, points in self.points.items() if points]

    @property
    def public_points(self) -> float:
        """What the public tests are worth together, without any bonus."""
        return total(case.points for case in self.cases if case.exercise not in self.bonus_names)

    @property
    def hidden_points(self) -> float:
        """What the hidden tests and the twins are worth together, without any bonus."""
        return self.hidden_points_of(self.names)

    @property
    def total_points(self) -> float:
        """What full marks are: the public and the hidden points, without any bonus."""
        return total([self.public_points, self.hidden_points])

    @property
    def points_towards_total(self) -> dict[str, float]:
        """What each exercise adds to `total_points`, which for a bonus is nothing."""
        return {**self.points, **dict.fromkeys(self.bonus_names, 0.0)}

    def hidden_points_of(self, names: Collection[str]) -> float:
        """Return the hidden points of the exercises that `select` gives, without any bonus."""
        return total(each.hidden_points for each in self.select(names) if not each.is_bonus)

    @property
    def stamp(self) -> str:
        """The digest by which a notebook is known to come from this release."""
        return str(self.notebook["metadata"]["labgrade"]["release"])

    def answers_of(self, name: str) -> tuple[str, ...]:
        """Return the globals that an exercise's name stands for. Any other stands for itself."""
        for exercise in self.exercises:
            if exercise.name == name:
                return exercise.answers
        return (name,)

    def is_named(self, case: Case, name: str) -> bool:
        """Whether a name in `void` covers a case. A public test's name covers no hidden test."""
        is_hidden_test = case.hidden and not case.twin_of
        if is_hidden_test and any(public.is_named(name) for public in self.cases):
            return False
        return case.is_named(name)

    def with_void_tests(self, result: ExerciseResult, void: Collection[str]) -> ExerciseResult:
        """Return the result with the tests that `void` names marked as void."""
        if not void:
            return result
        outcomes = tuple(
            replace(each, void=any(self.is_named(each.case, name) for name in void))
            for each in result.outcomes
        )
        if all(outcome.passed for outcome in outcomes):  # there is nothing left to explain
            return ExerciseResult(
                result.name, outcomes, notes=result.notes, is_bonus=result.is_bonus
            )
        return replace(result, outcomes=outcomes)

    def select(self, names: Collection[str]) -> list[Exercise]:
        """Return the named exercises in the notebook's order, or all if `names` is empty."""
        return [each for each in self.exercises if not names or each.name in names]

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that is not an exercise's."""
        for name in names:
            if name not in self.names:
                raise Refusal(
                    f"'{name}' is not an exercise. Choose one of {', '.join(self.names)}."
                )

    def to_json(self) -> str:
        """Return the text of manifest.json."""
        stored = _without_defaults(self)
        stored["exercises"] = list(map(_without_defaults, self.exercises))
        return json.dumps({**GENERATED, **stored}, indent=1) + "\n"

    def notebook_json(self) -> str:
        """Return the text of the student's notebook, as Jupyter would save it."""
        return notebook_text(self.notebook)


def migrate(assignment: Assignment) -> None:
    """Move the generated files that version 1 left beside the notebook, if there are any."""
    # The manifest goes last, since its place says where both are looked for.
    for path in (assignment.public_expected, assignment.manifest_file):
        if path.parent == assignment.folder and path.is_file():
            assignment.public_folder.mkdir(parents=True, exist_ok=True)
            path.replace(assignment.public_folder / path.name)


def load_manifest(assignment: Assignment) -> Manifest:
    """Read an assignment's manifest. Raise `Fault` if it is missing or damaged."""
    try:
        return parse_manifest(assignment.manifest_file.read_bytes())
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Fault(
            f"{assignment.manifest_file} is missing or damaged. Students: restore it from "
            "the handout. Staff: run `labgrade release`."
        ) from error


@lru_cache(maxsize=16)
def parse_manifest(content: bytes) -> Manifest:
    """Return the manifest that `to_json` wrote. It is shared, so leave its notebook unchanged."""
    stored = json.loads(content)
    return Manifest(
        exercises=tuple(map(_exercise, stored["exercises"])),
        cases=tuple(Case(**case) for case in stored["cases"]),
        notebook=stored["notebook"],
        files=tuple(stored.get("files", ())),
    )


def _exercise(stored: dict[str, Any]) -> Exercise:
    known = {each.name: stored[each.name] for each in fields(Exercise) if each.name in stored}
    known.update({key: tuple(value) for key, value in known.items() if isinstance(value, list)})
    return Exercise(**known)


def _without_defaults(record: Exercise | Manifest) -> dict[str, Any]:
    """A feature that an assignment does not use then leaves its manifest as it was."""
    stored = asdict(record)
    return {
        each.name: stored[each.name] for each in fields(record) if stored[each.name] != each.default
    }
