"""Grade notebook assignments, with the verdict outside the student's process."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labgrade.live.checker import Checker

__all__ = ["checker"]


def checker(assignment: str) -> Checker:
    """Return a notebook's `check`, which runs the public tests on the live kernel."""
    from labgrade.live.checker import Checker  # late, so that the command starts without it

    return Checker(assignment)
