"""Build the zip that Gradescope makes an assignment's autograder from."""

import json
from pathlib import Path

from labgrade.authoring.digests import require_released
from labgrade.authoring.release import require_passing_reference
from labgrade.model.course import Assignment
from labgrade.model.documents import write_zip
from labgrade.model.given import library_files
from labgrade.platforms.gradescope.results import not_a_grade

SCRIPTS = Path(__file__).with_name("scripts")
PINS = Path(__file__).with_name("pins")


def build_bundle(assignment: Assignment) -> Path:
    """Write an assignment's zip and return its path. Raise if the reference would fail in it."""
    require_released(assignment)
    course = assignment.course
    require_passing_reference(assignment)

    files = {name: path.read_bytes() for name, path in course_files(assignment).items()}
    files.update({f"lib/{name}": path.read_bytes() for name, path in library_files(course).items()})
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
    paths += [assignment.public_tests, assignment.public_expected]
    paths += [assignment.hidden_tests, assignment.hidden_expected]
    return {path.relative_to(course.root).as_posix(): path for path in paths}


def requirements(assignment: Assignment) -> list[str]:
    """Return the names of the packages that the engine and an assignment's answers need."""
    engine = _read(SCRIPTS / "requirements.txt").split()
    return sorted({*engine, *assignment.imports, *assignment.course.packages})


def set_up_files(assignment: Assignment) -> dict[str, str]:
    """Return the scripts and the lists of packages that they install, by name in the zip."""
    packages = requirements(assignment)
    # PyPI's torch brings gigabytes of CUDA, so conda-forge's CPU build comes with Python.
    conda = "torch.txt" if "torch" in packages else "python.txt"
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
