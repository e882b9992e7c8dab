"""The course's late policy. It goes by when work was handed in, so a regrade changes nothing."""

from __future__ import annotations

import math
from dataclasses import replace
from datetime import datetime, timedelta

from labgrade.model.course import Late
from labgrade.model.result import Result
from labgrade.model.words import counted, rounded

_UNKNOWN = "No late penalty applies: the due date or submission time is unknown."


def apply_late_policy(
    result: Result, policy: Late, submitted: datetime | None, due: datetime | None
) -> Result:
    """Return the result with its due date, any penalty, and a note that explains lateness.

    Nothing is deducted when either time is unknown.
    """
    result = replace(result, due=due)
    rate = policy.penalty_percent_per_day
    if submitted is None or due is None:
        if rate:
            return _with_note(result, _UNKNOWN)
        return result
    if submitted <= due:
        return result

    when = f"{due:%d %b %Y, %H:%M (UTC%z)}"
    late = f"Submitted {_duration(submitted - due)} after your due date of {when}"
    grace = f"the grace period of {counted(policy.grace_days, 'day')}"
    days = math.ceil((submitted - due) / timedelta(days=1) - policy.grace_days)
    if days <= 0:
        return _with_note(result, f"{late}, within {grace}. Nothing is deducted.")
    if not rate:
        return _with_note(result, f"{late}, which is past {grace}. The autograder deducts nothing.")
    percent = min(100, days * rate)
    note = (
        f"{late}, which is past {grace}. At {rounded(rate)}% for each day or part of one "
        f"({counted(days, 'day')}), {rounded(percent)}% of your score is deducted."
    )
    return replace(_with_note(result, note), late_percent=percent)


def _with_note(result: Result, note: str) -> Result:
    return replace(result, notes=(*result.notes, note))


def _duration(span: timedelta) -> str:
    hours, minutes = divmod(math.ceil(span / timedelta(minutes=1)), 60)
    days, hours = divmod(hours, 24)
    parts = {"day": days, "hour": hours, "minute": minutes}
    return " ".join(counted(number, unit) for unit, number in parts.items() if number)
