"""Build the zip that Gradescope makes an assignment's autograder from."""

import json
from pathlib import Path

from packaging.requirements import Requirement

from labgrade.authoring.digests import require_released
from labgrade.authoring.release import require_passing_reference
from labgrade.model.course import Assignment
from labgrade.model.documents import write_zip
from labgrade.model.errors import Refusal
from labgrade.model.given import notebook_files
from labgrade.model.packages import pip_requirements, project_of
from labgrade.platforms.gradescope.contents import needed_library_files
from labgrade.platforms.gradescope.results import not_a_grade

SCRIPTS = Path(__file__).with_name("scripts")
PINS = Path(__file__).with_name("pins")


def build_bundle(assignment: Assignment) -> Path:
    """Write an assignment's zip and return its path. Raise if the reference would fail in it."""
    require_released(assignment)
    course = assignment.course
    require_passing_reference(assignment)

    library = {f"lib/{name}": path for name, path in needed_library_files(assignment).items()}
    files = {name: path.read_bytes() for name, path in (course_files(assignment) | library).items()}
    files.update({name: text.encode() for name, text in set_up_files(assignment).items()})
    files["assignment.txt"] = assignment.name.encode()

    target = course.build / "gradescope" / f"{assignment.name}.zip"
    write_zip(target, files)
    return target


def course_files(assignment: Assignment) -> dict[str, Path]:
    """Return the course's files that grading reads, by where they stand in a checkout."""
    course = assignment.course
    paths = [course.root / "course.toml", course.secret_seed, assignment.source]
    # The other manifests let it say which assignment a wrongly uploaded notebook is for.
    paths += filter(Path.exists, (each.manifest_file for each in course.assignments))
    paths += [
        assignment.public_tests,
        assignment.public_expected,
        *notebook_files(assignment).values(),
    ]
    paths += [assignment.hidden_tests, assignment.hidden_expected]
    return {path.relative_to(course.root).as_posix(): path for path in paths}


def requirements(assignment: Assignment) -> list[str]:
    """Return what pip must install for the engine and for an assignment's answers."""
    engine = _read(SCRIPTS / "requirements.txt").split()
    return sorted({*engine, *pip_requirements([assignment]).values()})


def require_pinned_versions(assignment: Assignment) -> None:
    """Refuse a requirement of the course's that excludes the version which a bundle installs."""
    lines = (line.partition("==") for line in _read(PINS / "pypi.txt").splitlines())
    pins = {project_of(name): version for name, _, version in lines}
    for name in pip_requirements([assignment]).keys() & assignment.course.pip:
        requirement = assignment.course.pip[name]
        version = pins.get(project_of(requirement))
        if version and version not in Requirement(requirement).specifier:
            raise Refusal(
                f'course.toml: pip.{name} asks for "{requirement}", but a bundle has {version}. '
                "Allow that version."
            )


def set_up_files(assignment: Assignment) -> dict[str, str]:
    """Return the scripts and the lists of packages that they install, by name in the zip."""
    packages = requirements(assignment)
    # PyPI's torch brings gigabytes of CUDA, so conda-forge's CPU build comes with Python.
    conda = "torch.txt" if "torch" in map(project_of, packages) else "python.txt"
    scripts = ("setup.sh", "run_autograder", "install_conda_packages.py")
    pins = ("installer.txt", "pypi.txt", "date.txt")
    return {
        **{name: _read(SCRIPTS / name) for name in scripts},
        **{f"pins/{name}": _read(PINS / name) for name in pins},
        "pins/conda.txt": _read(PINS / conda),
        "requirements.txt": "".join(f"{name}\n" for name in packages),
        "not_a_grade.json": json.dumps(not_a_grade(), indent=1),
    }


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")  # as text, to drop the returns that git adds on Windows
