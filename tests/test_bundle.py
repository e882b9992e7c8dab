"""A bundle's results.json is valid whatever befalls the run, and all that it installs is pinned."""

import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from dataclasses import replace

import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

from labgrade.model.course import NEWEST_PYTHON, load_course
from labgrade.platforms.gradescope.bundle import PINS, requirements, set_up_files
from labgrade.platforms.gradescope.contents import needed_library_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

COURSE = load_course(ROOT)


@contextmanager
def running(gradescope):
    """Start run_autograder, and leave none of its processes behind."""
    with subprocess.Popen(
        ["./run_autograder"],
        cwd=gradescope.root,
        env=gradescope.environment,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as script:
        try:
            yield script
        finally:
            if script.poll() is None:
                os.killpg(script.pid, signal.SIGKILL)


def judge_once_an_answer_has_made(name, script):
    """Wait until a worker's folder has a file of that name, and return the judge's process."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and script.poll() is None:
        for process in psutil.Process(script.pid).children(recursive=True):
            if os.path.exists(f"/proc/{process.pid}/cwd/{name}"):
                (judge,) = psutil.Process(script.pid).children()
                return judge
        time.sleep(0.05)
    pytest.fail("the answer never ran")


def test_results_are_valid_at_every_moment_and_no_grade_until_the_end(toy, gradescope):
    gradescope.submit(toy.solved.hinge_after("import time; time.sleep(0.4)"))
    seen = []
    with running(gradescope) as script:
        while script.poll() is None:
            if seen or (gradescope.root / "results" / "results.json").exists():
                results = gradescope.results()
                if results not in seen:
                    seen.append(results)
            time.sleep(0.001)
    final = gradescope.results()
    assert final.score == 100
    assert [results.is_fault for results in seen if results != final] == [True]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_a_killed_judge_leaves_no_grade_and_tells_staff_why(toy, gradescope, ending):
    gradescope.configure("test_seconds = 1", "test_seconds = 60")
    gradescope.submit(toy.solved.hinge_after("open('here', 'w'); import time; time.sleep(60)"))
    with running(gradescope) as script:
        judge_once_an_answer_has_made("here", script).send_signal(ending)
        _, log = script.communicate(timeout=60)
    results = gradescope.results()
    assert results.is_fault and "time" not in results.visible
    assert "No grade: " in log and ending.name in log


def test_only_staff_see_the_cause_of_a_fault_and_an_earlier_grade_does_not_stand(toy, gradescope):
    assert gradescope.grade(toy.solved).score == 100
    (tests,) = gradescope.root.glob("source/autograder/hidden/*/test_*.py")
    tests.write_text(f"{tests.read_text()}\nraise ValueError('the answer is 31337')\n")
    results = gradescope.grade(toy.solved)
    assert results.is_fault and "31337" not in results.everything
    assert "the answer is 31337" in gradescope.log.stderr


def test_a_fault_keeps_a_students_extension_for_a_regrade(toy, gradescope):
    gradescope.configure("[limits]", "[limits")
    extended = "2027-03-24T23:59:00-07:00"
    results = gradescope.grade(toy.solved, {"users": [{"assignment": {"due_date": extended}}]})
    assert results.is_fault and results.report["extra_data"]["due"] == extended


def test_a_fault_fails_the_images_build(toy, gradescope):
    gradescope.configure("packages = []", 'packages = ["not_installed"]')
    command = ["./run_autograder", "--self-test"]
    done = subprocess.run(
        command, cwd=gradescope.root, env=gradescope.environment, capture_output=True, text=True
    )
    assert done.returncode == 1 and "not_installed" in done.stderr


@pytest.mark.parametrize("pages", [0, 1], ids=["from the start", "by the end"])
def test_a_full_disk_leaves_valid_results(toy, gradescope, pages):
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("needs to mount a small file system")
    # The disk holds one page, and only these commands see it.
    gradescope.submit(toy.solved)
    (gradescope.root / "results").mkdir()
    commands = [
        "mount -t tmpfs -o nr_blocks=1 small results",
        f"head -c {1 - pages} /dev/zero > results/filler",
        "./run_autograder",
        "cp results/results.json kept.json",
        "umount results",
        "mv kept.json results/results.json",
    ]
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", "\n".join(commands)],
        cwd=gradescope.root,
        env=gradescope.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert gradescope.results().is_fault
    assert "OSError: [Errno 28] No space left on device" in done.stderr


def entries(text):
    return [line for line in text.splitlines() if not line.startswith("#")]


def pinned_versions():
    pairs = (line.split("==") for line in entries((PINS / "pypi.txt").read_text()))
    return {canonicalize_name(name): version for name, version in pairs}


@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_a_bundle_pins_the_newest_python_and_only_a_cpu_build_of_torch(assignment):
    conda = entries(set_up_files(assignment)["pins/conda.txt"])
    assert all(re.fullmatch(r"(linux-64|noarch)/\S+ [0-9a-f]{64}", line) for line in conda)
    assert any(line.startswith("linux-64/python-{}.{}.".format(*NEWEST_PYTHON)) for line in conda)
    torch = f"linux-64/pytorch-{pinned_versions()['torch']}-cpu_"
    assert any(line.startswith(torch) for line in conda) == ("torch" in assignment.imports)
    assert set(map(canonicalize_name, requirements(assignment))) <= set(pinned_versions())


def test_the_pins_are_versions_that_the_project_supports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = map(Requirement, project["dependencies"] + project["optional-dependencies"]["staff"])
    pins = pinned_versions()
    both = [each for each in listed if each.name in pins]
    assert {"ipywidgets", "torch", "pyseccomp"} <= {each.name for each in both}
    assert [each.name for each in both if pins[each.name] not in each.specifier] == []


def test_a_package_that_a_course_adds_is_installed():
    assignment = replace(COURSE.assignment("a5"), course=replace(COURSE, packages=("einops",)))
    assert "einops" in entries(set_up_files(assignment)["requirements.txt"])


def test_the_zip_has_every_file_that_its_scripts_read(toy):
    with zipfile.ZipFile(toy.bundle) as bundle:
        scripts = (bundle.read("setup.sh") + bundle.read("run_autograder")).decode()
        named = set(re.findall(r"source/([\w/]+\.\w+)", scripts))
        assert len(named) > 5 and named <= set(bundle.namelist())


@pytest.mark.parametrize(
    "name, data",
    [("a1", {"glosses", "help_en_es"}), ("a4", {"fashion"}), ("a5", set())],
)
def test_a_bundle_has_no_other_assignments_files_and_no_tools_of_the_staffs(name, data):
    files = needed_library_files(COURSE.assignment(name))
    paths = files.values()
    assert {path.name.partition(".")[0] for path in paths if path.suffix == ".xz"} == data
    assert ("data/licences/wordnet.md" in files) == bool(data)
    assert {path.name[:2] for path in paths if path.suffix == ".png"} == {name}
    assert set((ROOT / "assignments" / "labkit").glob("*.py")) <= set(paths)
    staff = r"labgrade/(authoring|classroom|cli|update)/|/(bundle|export|nbgrader)\.py|/pins/"
    assert [each for each in files if re.search(staff, each)] == []


def test_a_file_is_left_out_only_if_it_is_another_assignments(tmp_path):
    files = {
        "course.toml": "[assignments.a1]\n[assignments.a2]",
        "assignments/kit/__init__.py": "",
        "assignments/kit/files.py": 'def load(name): return open(f"../data/{name}.csv")',
        "assignments/kit/both.py": 'from .files import load\nload("shared")',
        "solutions/a1/a1.py": "from kit import both\nboth.load('iris')",
        "solutions/a2/a2.py": "import kit.both\nkit.both.load('wine')",
        **dict.fromkeys([f"data/{name}.csv" for name in ("iris", "wine", "shared", "part7")], ""),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    needed = needed_library_files(load_course(tmp_path).assignment("a1"))
    kept = {path.stem for path in needed.values() if path.suffix == ".csv"}
    assert kept == {"iris", "shared", "part7"}
