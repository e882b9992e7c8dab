"""The files that make a handout install by itself, with make, pip or conda."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from importlib import metadata
from pathlib import Path
from string import Template

from labgrade.model.course import Assignment, Course
from labgrade.model.errors import Refusal
from labgrade.model.packages import pip_requirements, project_of

_TEMPLATES = Path(__file__).with_name("templates")
_DEPENDENCIES = re.compile(r"(?m)^dependencies *= *\[")
_LIST = re.compile(r"""(?:"[^"]*"|'[^']*'|#.*|[^]])*""")  # up to its closing bracket


def project_files(course: Course, assignments: Sequence[Assignment]) -> dict[str, bytes]:
    """Return a handout's top-level files for installing, by name.

    A course whose own pyproject.toml installs the engine gives its own files. Another course's
    are the staff's business, so the engine's templates stand in for them.
    """
    requirements = pip_requirements(assignments).values()
    title = unicodedata.normalize("NFKD", course.title).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", title.lower()) or ["course"]
    values = {"name": "-".join(words), "label": ".".join(words), "torch": ""}
    if "torch" in map(project_of, requirements):
        values["torch"] = "\n  - pytorch-cpu"
    is_installable = re.search(r"(?m)^name *= *.labgrade.$", _read(course.root / "pyproject.toml"))
    files = {"Makefile": _read(_TEMPLATES / "Makefile")}
    for name in ("pyproject.toml", "environment.yml", ".gitignore"):
        if is_installable and (course.root / name).is_file():
            files[name] = _read(course.root / name)
        else:
            files[name] = from_template(name, **values)
    files["pyproject.toml"] = _with_dependencies(files["pyproject.toml"], requirements)
    return {name: text.encode() for name, text in files.items()}


def from_template(file: str, /, **values: str) -> str:
    """Return the text of the engine's template for a file, with its $names filled in."""
    return Template(_read(_TEMPLATES / f"{file.lstrip('.')}.txt")).safe_substitute(values)


def require_pip_names(course: Course) -> None:
    """Refuse a [pip] key that nothing lists, or a package that pip would not find by its name."""
    requirements = pip_requirements(course.assignments)
    for name in sorted(course.pip.keys() - requirements.keys()):
        raise Refusal(
            f"course.toml: pip.{name} is for a package that is not in `packages`, nor in any "
            "assignment's `imports`. The key is the name that imports it."
        )
    for name, requirement in requirements.items():
        if name in course.pip or any(metadata.distributions(name=project_of(requirement))):
            continue
        top = name.partition(".")[0]
        for project in metadata.packages_distributions().get(top, ()):
            raise Refusal(
                f"course.toml lists `{name}`, which pip calls {project}. "
                f'Under [pip], add the line "{name}" = "{project}".'
            )


def _with_dependencies(pyproject: str, requirements: Collection[str]) -> str:
    """Add the requirements that the `dependencies` of a pyproject.toml lack."""
    start = _DEPENDENCIES.search(pyproject)
    if start is None:
        raise Refusal("pyproject.toml has no `dependencies` list for the course's packages.")
    head, rest = pyproject[: start.end()], pyproject[start.end() :]
    listed = re.findall(r"""["']([\w.-][^"';]*)""", _LIST.findall(rest)[0])
    present = {*listed, *map(project_of, listed)}
    missing = sorted(set(requirements) - present)
    return head + "".join(f'\n    "{each}",' for each in missing) + rest


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    return path.read_text(encoding="utf-8-sig")  # as text, since make cannot take Windows' returns
