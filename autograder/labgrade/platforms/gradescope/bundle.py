"""Build the zip that Gradescope makes an assignment's autograder from."""

from pathlib import Path

from labgrade.authoring.digests import require_released
from labgrade.grading.grader import Grader
from labgrade.model.course import Assignment
from labgrade.model.documents import write_zip
from labgrade.model.given import library_files
from labgrade.sandbox.host.launch import make_launcher


def build_bundle(assignment: Assignment) -> Path:
    require_released(assignment)
    course = assignment.course
    launcher = make_launcher(assignment.imports, course, confined=False)
    with Grader(assignment, hidden=True, launcher=launcher) as grader:
        grader.require_current_release()

    files = {name: path.read_bytes() for name, path in course_files(assignment).items()}
    files.update({f"lib/{name}": path.read_bytes() for name, path in library_files(course).items()})
    for name in ("setup.sh", "run_autograder", "requirements.txt"):
        # Reading as text drops the carriage returns that git adds on Windows.
        script = Path(__file__).with_name("scripts") / name
        files[name] = script.read_text(encoding="utf-8").encode()
    packages = sorted({"numpy", *assignment.imports, *course.packages})
    files["requirements.txt"] += "".join(f"{name}\n" for name in packages).encode()
    files["assignment.txt"] = assignment.name.encode()

    target = course.build / "gradescope" / f"{assignment.name}.zip"
    write_zip(target, files)
    return target


def course_files(assignment: Assignment) -> dict[str, Path]:
    """The course's files that grading reads, by where they stand in a checkout."""
    course = assignment.course
    paths = [course.root / "course.toml", course.secret_seed, assignment.source]
    # The other manifests let it say which assignment a wrongly uploaded notebook is for.
    paths += filter(Path.exists, (each.manifest_file for each in course.assignments))
    paths += [assignment.public_tests, assignment.public_expected]
    paths += [assignment.hidden_tests, assignment.hidden_expected]
    return {path.relative_to(course.root).as_posix(): path for path in paths}
