"""Generate a half-finished notebook: some answers right, one wrong, the rest not started."""

import json
from pathlib import Path

from labgrade.authoring.source import Source, with_answers, without_markers
from labgrade.authoring.variants import mistakes
from labgrade.model.course import Assignment
from labgrade.model.manifest import load_manifest


def write_demo(assignment: Assignment) -> Path:
    source, manifest = Source(assignment), load_manifest(assignment)
    middle = (len(manifest.names) - 1) * 2 // 5
    answers = {
        name: without_markers(source.exercises[name].text) for name in manifest.names[:middle]
    }
    wrong = [
        each for each in mistakes(assignment, source) if each.exercise == manifest.names[middle]
    ]
    answers.update({each.exercise: each.code for each in wrong[:1]})
    path = assignment.course.build / "demo" / assignment.notebook.name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps(with_answers(manifest.notebook, answers), indent=1), encoding="utf-8"
    )
    return path
