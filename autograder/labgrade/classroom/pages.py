"""The class report and the feedback pages: HTML with no scripts and nothing to fetch."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Sequence

import jinja2
from markupsafe import Markup, escape

from labgrade.classroom.grades import Grade
from labgrade.classroom.insights import Insights, example_code
from labgrade.model.course import Assignment
from labgrade.model.result import Result
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.report.text import clean, fraction, points

_BINS, _MISTAKES, _CLUSTERS = 10, 15, 10


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(clean(text)))))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__ or ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: clean(value, 20_000) if type(value) is str else value,
)
_TEMPLATES.filters.update(points=points, prose=_prose, percent=lambda share: f"{share:.0%}")
_TEMPLATES.globals.update(fraction=fraction)


def feedback_page(assignment: Assignment, grade: Grade, result: Result | None, most: float) -> str:
    """It is made from Gradescope's output, so it tells a student no more than that does."""
    tests = to_gradescope(result)["tests"] if result else []
    return _TEMPLATES.get_template("feedback.html").render(
        assignment=assignment,
        grade=grade,
        result=result,
        most=most,
        tests=[each for each in tests if each["visibility"] != "hidden" and "tags" in each],
    )


def class_report(
    assignment: Assignment,
    grades: Sequence[Grade],
    insights: Insights,
    most: float,
    warnings: Sequence[str],
) -> str:
    scores = [each.score for each in grades if each.score is not None]
    counts = Counter(min(int(score * _BINS / most), _BINS - 1) for score in scores)
    return _TEMPLATES.get_template("report.html").render(
        assignment=assignment,
        grades=grades,
        insights=insights,
        most=most,
        warnings=warnings,
        scores=scores,
        median=statistics.median(scores or [0]),
        bins=[(most * i / _BINS, most * (i + 1) / _BINS, counts[i]) for i in range(_BINS)],
        mistakes=insights.mistakes.most_common(_MISTAKES),
        suspects=sorted(insights.suspects, key=lambda each: each.twins - each.public),
        clusters=[
            (each, example_code(each, assignment)) for each in insights.clusters()[:_CLUSTERS]
        ],
    )
