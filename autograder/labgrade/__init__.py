"""Grade notebook assignments, with the verdict outside the student's process."""

# Nothing is imported here, since `python -m labgrade` runs this before it has mended sys.path.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from labgrade.live.checker import Checker

__all__ = ["checker"]


def checker(assignment: str) -> "Checker":
    """Return a notebook's `check`, which runs the public tests on the live kernel."""
    from labgrade.live.checker import Checker

    return Checker(assignment)
