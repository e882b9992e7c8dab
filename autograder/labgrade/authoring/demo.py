"""Generate a half-finished notebook: some answers right, one wrong, the rest not started."""

import json
from pathlib import Path

from labgrade.authoring.markers import without_markers
from labgrade.authoring.notebooks import with_answers
from labgrade.authoring.source import Source
from labgrade.authoring.variants import mistakes
from labgrade.model.course import Assignment
from labgrade.model.manifest import load_manifest


def write_demo(assignment: Assignment) -> Path:
    """Write the notebook under build/, and return its path."""
    source, manifest = Source(assignment), load_manifest(assignment)
    solved = (len(manifest.names) - 1) * 2 // 5  # a little under half
    answers = {
        name: without_markers(source.exercises[name].text) for name in manifest.names[:solved]
    }
    for mistake in mistakes(assignment, source):
        if mistake.exercise == manifest.names[solved]:
            answers[mistake.exercise] = mistake.code
            break
    notebook = with_answers(manifest.notebook, answers)
    path = assignment.course.build / "demo" / assignment.notebook.name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(notebook, indent=1), encoding="utf-8")
    return path
