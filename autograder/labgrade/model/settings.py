"""Read course.toml, and refuse by its key any setting that is unknown or of the wrong kind."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from labgrade.model.errors import Refusal
from labgrade.model.packages import project_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class _Kind(NamedTuple):
    description: str  # it completes "must be"
    fits: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


_TEXT = _Kind("text in quotes", lambda value: isinstance(value, str))
_TABLE = _Kind("a table", lambda value: isinstance(value, dict))
_NAMES = _Kind(
    "a list of quoted names",
    lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
)
_PACKAGES = _Kind(
    "a list of quoted names of packages",
    lambda value: _NAMES.fits(value) and all(map(project_of, value)),
)
_REQUIREMENT = _Kind(
    'the name of another package on PyPI, perhaps with versions, like "scikit-learn>=1.5"',
    lambda value: isinstance(value, str) and project_of(value) not in ("", "labgrade"),
)
_SWITCH = _Kind("true or false", lambda value: isinstance(value, bool))
_AMOUNT = _Kind("a number, 0 or more", lambda value: _is_number(value) and value >= 0)
_LIMIT = _Kind("a number above 0", lambda value: _is_number(value) and value > 0)
_PERCENT = _Kind("a number from 1 to 99", lambda value: _is_number(value) and 1 <= value <= 99)
_POINTS = _Kind(
    "a number from 0.01 to 5000, with two decimal places at most",
    lambda value: _is_number(value) and 0 < value <= 5000 and round(value, 2) == value,
)
_POINTS_BY_NAME = _Kind("a table of points, like { an_exercise = 5 }", _TABLE.fits)
_MOMENT = _Kind(
    "a time with its offset and no quotes, like 2027-02-01T23:59:00-08:00",
    lambda value: isinstance(value, datetime) and value.tzinfo is not None,
)

_COURSE = {
    "title": _TEXT,
    "repository": _TEXT,
    "packages": _PACKAGES,
    "pip": _TABLE,
    "limits": _TABLE,
    "late": _TABLE,
    "assignments": _TABLE,
}
_LIMITS = {"test_seconds": _LIMIT, "memory_mb": _LIMIT, "submission_seconds": _LIMIT}
_LATE = {"grace_days": _AMOUNT, "penalty_percent_per_day": _AMOUNT}
_ASSIGNMENT = {
    "title": _TEXT,
    "about": _TEXT,
    "total": _POINTS,
    "public_percent": _PERCENT,
    "drop": _NAMES,
    "points": _POINTS_BY_NAME,
    "bonus": _POINTS_BY_NAME,
    "imports": _PACKAGES,
    "files": _NAMES,
    "void": _NAMES,
    "due": _MOMENT,
    "require_catalogues": _SWITCH,
}


def read_settings(path: Path) -> dict[str, Any]:
    """Return the settings that the file gives, with its lists as tuples. Every table is present."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal("course.toml is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"course.toml is not valid TOML: {error}.") from None
    settings = _checked(document, _COURSE, "")
    settings["limits"] = _checked(settings.get("limits", {}), _LIMITS, "limits.")
    settings["late"] = _checked(settings.get("late", {}), _LATE, "late.")
    pip = settings.get("pip", {})
    settings["pip"] = _checked(pip, dict.fromkeys(pip, _REQUIREMENT), "pip.")
    assignments = settings.get("assignments")
    if not assignments:
        raise Refusal("course.toml lists no assignment. Add an [assignments.NAME] table.")
    for name, table in assignments.items():
        if not (name.isidentifier() and name == name.lower() and isinstance(table, dict)):
            raise Refusal(f"course.toml: assignments.{name} must be a table named like a1_topic.")
        assignments[name] = _checked(table, _ASSIGNMENT, f"assignments.{name}.")
    return settings


def _checked(table: dict[str, Any], kinds: Mapping[str, _Kind], prefix: str) -> dict[str, Any]:
    checked = {}
    for key, value in table.items():
        if key not in kinds:
            known = ", ".join(kinds)
            raise Refusal(f"course.toml: unknown key {prefix}{key}. The keys here are {known}.")
        if not kinds[key].fits(value):
            wanted = kinds[key].description
            raise Refusal(f"course.toml: {prefix}{key} must be {wanted}, not {value!r}.")
        if kinds[key] is _POINTS_BY_NAME:
            _checked(value, dict.fromkeys(value, _POINTS), f"{prefix}{key}.")
        checked[key] = tuple(value) if isinstance(value, list) else value
    return checked
