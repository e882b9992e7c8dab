"""What `mistakes.py` and `alternatives.py` are written with. See docs/authoring.md."""

import inspect
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")


class Mistake:
    """A plausible wrong answer, as edits to the reference, and what to tell whoever gives it."""

    def __init__(self, exercise: str, sentence: str, edits: Mapping[str, str]) -> None:
        self.exercise, self.sentence, self.edits = exercise, sentence, edits
        callers = inspect.stack(0)[1:]
        # The entry's own line, even if a function in the same file built it.
        entry = [each for each in callers if each.filename == callers[0].filename][-1]
        self.place = f"{entry.filename}:{entry.lineno}"


def alternative(exercise: str) -> Callable[[T], T]:
    """Mark a right answer that is written differently. The audit reads it as source."""
    return lambda definition: definition
