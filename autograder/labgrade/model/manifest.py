"""What a release says about an assignment, so that a blank notebook needs no pytest or torch."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

from labgrade.model.course import Assignment
from labgrade.model.errors import Fault, Refusal
from labgrade.model.notebook import Cell, cells_of
from labgrade.model.result import Case, total

# The first entry of each JSON file that `release` writes.
GENERATED = {"generated": "by `labgrade release`; do not edit"}


@dataclass(frozen=True)
class Exercise:
    """A function or class that students write, and what its tests declare."""

    name: str
    test_needs: tuple[str, ...]  # the other names that its tests use, whatever the answer calls
    bans: tuple[str, ...]
    hidden_points: float

    @property
    def roots(self) -> tuple[str, ...]:
        """The names that its tests look up, starting with its own."""
        return (self.name, *self.test_needs)


@dataclass(frozen=True)
class Manifest:
    """The exercises, public tests and notebook of one release. It holds nothing secret."""

    exercises: tuple[Exercise, ...]
    cases: tuple[Case, ...]  # the public tests
    notebook: dict[str, Any]  # as released

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The cells of the notebook as released."""
        return cells_of(self.notebook)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The exercises' names, in the notebook's order."""
        return tuple(exercise.name for exercise in self.exercises)

    @property
    def graded_names(self) -> list[str]:
        """The names of the exercises that have points, public or hidden."""
        public = {case.exercise for case in self.cases if case.points}
        return [each.name for each in self.exercises if each.hidden_points or each.name in public]

    @property
    def public_points(self) -> float:
        """What the public tests are worth together."""
        return total(case.points for case in self.cases)

    @property
    def hidden_points(self) -> float:
        """What the hidden tests and the twins are worth together."""
        return total(exercise.hidden_points for exercise in self.exercises)

    @property
    def stamp(self) -> str:
        """The digest by which a notebook is known to come from this release."""
        return str(self.notebook["metadata"]["labgrade"]["release"])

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
        return json.dumps({**GENERATED, **asdict(self)}, indent=1) + "\n"

    def notebook_json(self) -> str:
        """Return the text of the student's notebook, as Jupyter would save it."""
        return json.dumps(self.notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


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
    exercises = tuple(
        Exercise(
            each["name"], tuple(each["test_needs"]), tuple(each["bans"]), each["hidden_points"]
        )
        for each in stored["exercises"]
    )
    return Manifest(exercises, tuple(Case(**case) for case in stored["cases"]), stored["notebook"])
