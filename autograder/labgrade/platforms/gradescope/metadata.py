"""Read dates from submission_metadata.json, leniently, since Gradescope may change its form."""

from __future__ import annotations

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from labgrade.model.documents import dig


def read_dates(path: Path) -> tuple[datetime | None, datetime | None]:
    """Return `dates_in` a file. One that is missing or is not JSON has none."""
    try:
        return dates_in(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None, None


def dates_in(metadata: Any) -> tuple[datetime | None, datetime | None]:
    """Return when the work was submitted and when it was due, or None for what is unknown.

    A student's own due date comes before the assignment's, and a group has its members' latest.
    """
    users = dig(metadata, "users")
    if not isinstance(users, list):
        users = []
    general = _due_date(metadata)
    own = [_due_date(user) or general for user in users]
    return moment(dig(metadata, "created_at")), max(filter(None, own), default=general)


def moment(value: object) -> datetime | None:
    """Parse an ISO 8601 time. One without an offset could be a day out, so it gives None."""
    try:
        parsed = datetime.fromisoformat(str(value).replace("Z", "+00:00"))
    except ValueError:
        return None
    if parsed.tzinfo is None:
        return None
    return parsed


def _due_date(owner: Any) -> datetime | None:
    return moment(dig(owner, "assignment", "due_date"))
