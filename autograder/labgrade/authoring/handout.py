"""The students' own repository: this tree without the staff's files."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from labgrade.authoring.digests import require_released
from labgrade.authoring.guide import GUIDE, guide
from labgrade.authoring.project import project_files
from labgrade.authoring.usage import used_only_by_others
from labgrade.model.course import Assignment, Course
from labgrade.model.given import library_files, notebook_files, public_test_files
from labgrade.model.manifest import load_manifest

_PICTURE = re.compile(rb"(?<=\]\()[\w-]+\.(?:png|jpg|gif|svg)(?=\))")  # beside the guide


def given_files(course: Course) -> dict[str, bytes]:
    """Return what a wheel or an sdist holds, by its path from the course folder."""
    for each in course.assignments:
        require_released(each)
    return _given_files(course, course.assignments, (course.root / GUIDE).read_bytes())


def handout(course: Course, only: Collection[Assignment] = ()) -> dict[str, bytes]:
    """Return the students' repository by path, with every assignment or `only` some."""
    assignments = [each for each in course.assignments if not only or each in only]
    for each in assignments:
        require_released(each)
    text = guide(course, assignments)
    files = _given_files(course, assignments, text)
    files["README.md"] = _PICTURE.sub(rb"assignments/\g<0>", text)
    if assignments != course.assignments:
        for name in used_only_by_others(course, assignments):
            del files[name]
        files["course.toml"] = _with_only(assignments, files["course.toml"])
    for each in assignments:
        # From the manifest, since the notebook in the folder may have been worked in.
        name = each.notebook.relative_to(course.root).as_posix()
        files[name] = load_manifest(each).notebook_json().encode()
        for name, path in notebook_files(each).items():
            files[f"assignments/{each.name}/{name}"] = path.read_bytes()
    return files


def _given_files(
    course: Course, assignments: Sequence[Assignment], guide_text: bytes
) -> dict[str, bytes]:
    """Name the files one by one, so that nothing left lying in a folder can leak."""
    pictures = [f"assignments/{name.decode()}" for name in _PICTURE.findall(guide_text)]
    names = ["course.toml", "LICENSE", "CHANGELOG.md", *pictures]
    paths = list(filter(Path.is_file, (course.root / name for name in names)))
    paths += [path for each in assignments for path in public_test_files(each)]
    files = library_files(course)
    files.update({path.relative_to(course.root).as_posix(): path for path in paths})
    contents = {name: path.read_bytes() for name, path in files.items()}
    return {**contents, **project_files(course, assignments), GUIDE: guide_text}


def _with_only(assignments: Sequence[Assignment], settings: bytes) -> bytes:
    """Return course.toml without the other assignments, or comments that may be about them."""
    import tomlkit

    document = tomlkit.parse(b"\n".join(settings.splitlines()).decode("utf-8-sig")).unwrap()
    document["assignments"] = {a.name: document["assignments"][a.name] for a in assignments}
    return tomlkit.dumps(document).encode()
