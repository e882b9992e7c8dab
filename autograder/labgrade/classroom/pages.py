"""The class report and the feedback pages: HTML with no scripts and nothing to fetch."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from labgrade.classroom.copies import Copies
from labgrade.classroom.grades import TOLERANCE, Grade
from labgrade.classroom.insights import Insights, answer_code, exercise_status
from labgrade.classroom.records import Move
from labgrade.model.course import Assignment
from labgrade.model.result import Result
from labgrade.report import html
from labgrade.report.feedback import MAX_ANSWER_CHARACTERS, Visibility, feedback_on
from labgrade.report.text import clean, fraction, points

_BINS, _MISTAKES, _CLUSTERS = 10, 15, 10


def feedback_page(assignment: Assignment, grade: Grade, result: Result | None, most: float) -> str:
    """Return a student's page, which shows what they may see once grades are published.

    A recovered row keeps its page for as long as that shows its score.
    """
    row = grade.recovered
    if (
        row
        and row.page
        and (row.score, row.override_reason) == (grade.score, grade.override_reason)
    ):
        return row.page
    feedback, statuses = None, {}
    if result:
        feedback = feedback_on(result)
        for exercise in result.exercises:
            statuses[exercise.name] = exercise_status(exercise.score, exercise.points, exercise)
    return _TEMPLATES.get_template("feedback.html").render(
        assignment=assignment,
        grade=grade,
        feedback=feedback,
        statuses=statuses,
        most=most,
        never=Visibility.NEVER,
    )


def class_report(
    assignment: Assignment,
    grades: Sequence[Grade],
    insights: Insights,
    copies: Copies,
    *,
    most: float,
    moves: Sequence[Move],
    warnings: Sequence[str],
) -> str:
    """Return the staff's page."""
    scores = [grade.score for grade in grades if grade.score is not None]
    counts = Counter(min(int(score * _BINS / most), _BINS - 1) for score in scores)
    clusters = []
    for cluster in insights.clusters()[:_CLUSTERS]:
        example = copies.path(cluster.grades[0].submission)
        clusters.append((cluster, answer_code(example, cluster.exercise, assignment)))
    return _TEMPLATES.get_template("report.html").render(
        assignment=assignment,
        grades=grades,
        insights=insights,
        warnings=warnings,
        scores=scores,
        median=statistics.median(scores or [0]),
        mean=statistics.fmean(scores or [0]),
        full_marks=sum(score > most - TOLERANCE for score in scores),
        bins=[(most * i / _BINS, most * (i + 1) / _BINS, counts[i]) for i in range(_BINS)],
        mistakes=insights.mistakes.most_common(_MISTAKES),
        clusters=clusters,
        suspects=sorted(insights.suspects, key=lambda suspect: suspect.twins - suspect.public),
        moves=moves,
        pages={(g.student.name, g.student.email, g.student.sid): g.student.page for g in grades},
    )


def _cleaned(value: object) -> object:
    """Make any text that a template prints safe to show. Markup has been made so already."""
    if type(value) is str:
        return clean(value, 2 * MAX_ANSWER_CHARACTERS)
    return value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("labgrade.classroom"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=_cleaned,
)
_TEMPLATES.globals.update(fraction=fraction)
_TEMPLATES.filters.update(
    points=points,
    percent=lambda share: f"{round(100 * share, 1):g}%",
    prose=lambda text: Markup(html.prose(text)),
    image=lambda picture: Markup(html.image(picture)),
)
