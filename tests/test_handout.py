"""The students' repository: what it holds, how it is updated, and its commands."""

import json
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from desk import (
    COURSE,
    Desk,
    blank,
    files_in,
    make_environment,
    outside_make,
    points_of,
    run,
    with_answers,
)
from support import ROOT, labgrade

from labgrade.authoring.handout import handout
from labgrade.cli import main
from labgrade.model.documents import write_zip


@pytest.fixture(scope="module")
def unzipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handout")
    write_zip(folder / "handout.zip", handout(COURSE))
    run(sys.executable, "-m", "zipfile", "-e", "handout.zip", "my course", cwd=folder)
    desk = Desk(folder / "my course", unpack=False)
    desk.save(with_answers("rollout"))
    desk.env = make_environment(desk)
    return desk


def test_make_grade_and_make_submit(unzipped):
    def make(*arguments, **options):
        return run("make", *arguments, cwd=unzipped.root, env=unzipped.env, **options)

    everything = make("grade")
    assert everything.count("of 40 public points") == len(COURSE.assignments)
    assert f"{points_of('rollout'):g} of 40" in everything
    one = make("grade", "K=rollout")
    assert "passed" in one and "not started" not in one

    submitted = make("submit", "A=a5")
    assert "not started: grid_mdp" in submitted and "unanswered: Question 1" in submitted
    upload = unzipped.root / "build" / "submissions" / "a5_gridworld.zip"
    with zipfile.ZipFile(upload) as archive:
        assert archive.namelist() == [unzipped.notebook.name]
        assert archive.read(unzipped.notebook.name) == unzipped.notebook.read_bytes()
    odd = upload.rename(unzipped.root / 'it\'s a "copy" `of` mine.zip')
    assert "passed" in make("grade", f"A={odd}")
    assert "make submit A=a3" in make("submit", check=False)
    assert "make grade A=a3" in make("grade", "a3", check=False)


def test_submit_ends_by_naming_a_filled_in_copy_that_it_did_not_pack(tmp_path):
    desk = Desk(tmp_path / "course")
    desk.save(with_answers("rollout"))
    (desk.folder / "blank.ipynb").write_bytes(bytes(blank()))
    assert labgrade("submit", "a5", cwd=desk.root).stdout.endswith("until you do.\n")
    (desk.folder / "a5_gridworld-Copy1.ipynb").write_bytes(bytes(with_answers("q_values")))
    last = labgrade("submit", "a5", cwd=desk.root).stdout.splitlines()[-1]
    assert "packed a5_gridworld.ipynb, and NOT your work in a5_gridworld-Copy1.ipynb." in last


@pytest.mark.parametrize("workers", ["fork", "spawn"])
def test_a_module_in_the_course_folder_is_not_taken_for_pythons_own(tmp_path, workers):
    desk = Desk(tmp_path / "course")
    desk.save(with_answers("rollout"))
    env = {**make_environment(desk), "LABGRADE_WORKERS": workers}

    def grade_beside(names, *command):
        for name in names:
            (desk.root / f"{name}.py").write_text(f"raise SystemExit('{name}.py was run')")
        assert f"{points_of('rollout'):g} of 40" in run(*command, cwd=desk.root, env=env)

    names = ["random", "typing", "re", "signal", "json", "numpy", "pytest", "conftest"]
    grade_beside(names, sys.executable, "-m", "labgrade", "grade", "a5")
    # Python itself needs some of these to run a module by its name.
    grade_beside([*sys.stdlib_module_names, "labgrade"], "make", "grade", "A=a5")


@pytest.mark.parametrize("conda", [False, True], ids=[".venv", "conda"])
def test_make_works_under_any_path(tmp_path, conda):
    desk = Desk(tmp_path / '[CS7] l\'été "labs" $1 #2 (50%)')
    env = make_environment(desk)
    if conda:
        prefix = (desk.root / ".venv").rename(desk.root / "my env")
        shutil.copy(prefix / "bin" / "python", prefix / "bin" / "labgrade")
        env["CONDA_PREFIX"] = str(prefix)
    for target in ("grade", "submit"):
        printed = run("make", target, f"A={desk.notebook}", cwd=desk.root, env=env)
        assert "0 of 40" in printed and "Setting up" not in printed


@pytest.mark.parametrize(
    "what, confined",
    [("", False), ("a5", False), ("x.zip", True), ("in/x", True), ("a b", True), ("data", True)],
)
def test_only_grading_a_path_installs_the_staffs_tools(what, confined):
    plan = run("make", "-n", "-B", "grade", f"A={what}", cwd=ROOT, env=outside_make())
    assert ('".[staff]"' in plan) == confined


@pytest.mark.parametrize(
    "folder, what",
    [
        (".", "A5"),
        (".", "assignments/a5_gridworld/"),
        ("data", "a5"),
        ("assignments", "a5_gridworld"),
        ("assignments/a1_masked_lm", "../a5_gridworld/a5_gridworld.ipynb"),
        ("assignments/a5_gridworld", "."),
    ],
)
def test_an_assignment_can_be_named_from_any_folder(unzipped, folder, what):
    done = labgrade("grade", what, "--json", cwd=unzipped.root / folder)
    assert json.loads(done.stdout)["score"] == points_of("rollout")


@pytest.mark.parametrize(
    "arguments, said",
    [
        ("grade a", "could be several"),
        ("grade 5", "is not an assignment"),
        ("grade a5_gridworld.ipynb", "does not exist"),
        ("grade ~nobody-at-all/x", "does not exist"),
        ("grade Makefile", "holds no notebook"),
        ("grade data", "holds no notebook"),
        ("grade " + "x" * 300 + ".ipynb", "x.ipynb"),
        ("grade a5 -k patchify", "is not an exercise"),
        ("grade -k nothing", "No assignment has"),
        ("grade --json", "one assignment"),
        ("grade a5 --watch --json", "--watch"),
        ("submit assignments", "one assignment at a time"),
        ("init Makefile", "is a file"),
        ("init Makefile/inside", "Not a directory"),
        ("init assignments", "of its own"),
        ("update missing.zip", "does not exist"),
        ("update Makefile", "not a zip"),
        ("update data", "has no course.toml"),
        ("update .", "has been edited in it"),
        (f"update {shlex.quote(str(ROOT))}", "the staff's repository"),
        (f"init {shlex.quote(str(ROOT))}", "the staff's repository"),
    ],
    ids=lambda value: value[:30],
)
def test_odd_arguments_get_one_line(unzipped, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(unzipped.root)
    assert main(shlex.split(arguments)) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


def test_a_student_is_told_that_hidden_tests_are_for_staff(unzipped):
    done = labgrade("grade", "a5", "--hidden", cwd=unzipped.root, check=False)
    (line,) = done.stderr.splitlines()
    assert "staff" in line and not done.stdout


def test_init_writes_the_handout_and_updates_all_but_a_students_work(tmp_path):
    labgrade("init", "course", cwd=tmp_path)
    desk, given = Desk(tmp_path / "course", unpack=False), handout(COURSE)
    assert files_in(desk.root) == given
    assert "up to date" in labgrade("init", "course", cwd=tmp_path).stdout

    first, second = (each.notebook.relative_to(ROOT).as_posix() for each in COURSE.assignments[:2])
    work = {
        "assignments/a5_gridworld/a5_gridworld.ipynb": bytes(with_answers("rollout")),
        "assignments/a5_gridworld/mine.py": b"x = 1",
        first: given[first][:500],  # damaged, but it may hold work
    }
    older = {
        "assignments/a5_gridworld/test_a5_gridworld.py": b"# before the fix",
        second: bytes(blank()),  # another release, as it was given
    }
    for name, content in {**work, **older}.items():
        (desk.root / name).write_bytes(content)
    printed = labgrade("init", ".", cwd=desk.root).stdout
    assert files_in(desk.root) == {**given, **work}
    assert printed.count("Kept your work") == 2


@pytest.mark.parametrize("readme", ["README.md", "assignments/README.md"])
def test_the_guide_stands_alone(unzipped, readme):
    path = unzipped.root / readme
    links = re.findall(r"\]\((?!#|https?:)([^)]+)\)", path.read_text(encoding="utf-8"))
    assert any(link.endswith(".png") for link in links)
    assert [link for link in links if not (path.parent / link).exists()] == []
