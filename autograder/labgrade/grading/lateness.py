"""The course's late policy. It goes by when work was handed in, so a regrade changes nothing."""

from __future__ import annotations

import math
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from labgrade.model.course import Late
from labgrade.model.result import Result
from labgrade.report.text import points


def apply_late_policy(
    result: Result, policy: Late, submitted: datetime | None, due: datetime | None
) -> Result:
    result = replace(result, due=due)
    if submitted is None or due is None:
        unknown = "No late penalty applies: the due date or submission time is unknown."
        return _noted(result, unknown) if policy.penalty_percent_per_day else result
    if submitted <= due:
        return result
    when = f"{due:%d %b %Y, %H:%M (UTC%z)}"
    late = f"Submitted {_duration(submitted - due)} after your due date of {when}"
    grace = f"the grace period of {_count(policy.grace_days, 'day')}"
    days = math.ceil((submitted - due) / timedelta(days=1) - policy.grace_days)
    if days <= 0:
        return _noted(result, f"{late}, within {grace}. Nothing is deducted.")
    if not (rate := policy.penalty_percent_per_day):
        return _noted(result, f"{late}, which is past {grace}. The autograder deducts nothing.")
    percent = min(100, days * rate)
    why = f"{points(rate)}% for each day or part of one ({_count(days, 'day')})"
    note = f"{late}, which is past {grace}. At {why}, {points(percent)}% of your score is deducted."
    return replace(_noted(result, note), late_percent=percent)


def dates_in(metadata: Any) -> tuple[datetime | None, datetime | None]:
    """Read submission_metadata.json leniently. A group has its members' latest due date."""
    if not isinstance(metadata, dict):
        return None, None
    users = metadata.get("users")
    general = _due(metadata)
    own = [_due(user) or general for user in users] if isinstance(users, list) else []
    return moment(metadata.get("created_at")), max(filter(None, own), default=general)


def moment(value: object) -> datetime | None:
    """A time without an offset could be a day out, so it counts as unknown."""
    try:
        parsed = datetime.fromisoformat(str(value).replace("Z", "+00:00"))
    except ValueError:
        return None
    return parsed if parsed.tzinfo else None


def _due(owner: Any) -> datetime | None:
    try:
        return moment(owner["assignment"]["due_date"])
    except (LookupError, TypeError):
        return None


def _noted(result: Result, note: str) -> Result:
    return replace(result, notes=(*result.notes, note))


def _duration(span: timedelta) -> str:
    hours, minutes = divmod(math.ceil(span / timedelta(minutes=1)), 60)
    parts = {"day": hours // 24, "hour": hours % 24, "minute": minutes}
    return " ".join(_count(number, unit) for unit, number in parts.items() if number)


def _count(number: float, unit: str) -> str:
    return f"{number:g} {unit}{'s' * (number != 1)}"
