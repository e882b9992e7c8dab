"""The decorators that public and hidden tests use. See docs/authoring.md."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from gradescope_utils.autograder_utils.decorators import weight

__all__ = ["exercise", "weight"]

Test = TypeVar("Test", bound=Callable[..., Any])


class Declaration(NamedTuple):
    """What `@exercise` says about a test."""

    name: str
    needs: tuple[str, ...]
    bans: tuple[str, ...]
    seconds: float | None = None
    memory_mb: float | None = None


def exercise(
    name: str,
    needs: Sequence[str] = (),
    bans: Sequence[str] = (),
    *,
    seconds: float | None = None,
    memory_mb: float | None = None,
) -> Callable[[Test], Test]:
    """Say which exercise a test is for, what else it needs, and what the answer may not call.

    `seconds` and `memory_mb` replace the course's limits, for every test of the exercise.
    """

    def mark(test: Test) -> Test:
        vars(test)["__exercise__"] = Declaration(
            name, tuple(needs), tuple(bans), seconds, memory_mb
        )
        return test

    return mark
