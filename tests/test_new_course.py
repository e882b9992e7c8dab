"""A course of one's own, from an empty folder to a student's desk, with the engine alone."""

import email
import json
import re
import shutil
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from desk import (
    COURSE,
    Desk,
    files_in,
    kernel_in,
    like_windows,
    make_environment,
    outside_make,
    run,
    unpacked_wheel,
)
from packaging.requirements import Requirement
from support import ROOT, Gradescope, Notebook

from labgrade.authoring.handout import handout
from labgrade.authoring.project import from_template, project_files
from labgrade.cli import main
from labgrade.model.course import load_course
from labgrade.platforms.gradescope.bundle import requirements

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NAME = "hw1_spread"
NOTEBOOK = f"assignments/{NAME}/{NAME}.ipynb"
PACKAGES = 'packages = ["matplotlib"]'
OURS = r"labkit|a5_gridworld|\.xz$|seed\.txt$"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def wheel_of(project, folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=project)
    return next(folder.glob("*.whl"))


def names_in(path):
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def required_by(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        lines = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist")
    return {Requirement(line).name for line in lines}


def dependencies(pyproject):
    return set(tomllib.loads(pyproject)["project"]["dependencies"])


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return wheel_of(ROOT / "autograder", tmp_path_factory.mktemp("engine"))


@pytest.fixture(scope="module")
def started(engine, tmp_path_factory):
    """A first assignment with no catalogue, taken through every command as if on Windows."""
    site, root = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("new") / "Stats d'été"
    unpacked_wheel(engine, site)
    env = like_windows(site, "labkit") | {"PYTHONUTF8": "1"}  # for the folder's name

    def command(*words, cwd=root, check=True):
        return run(sys.executable, "-m", "labgrade", *words, cwd=cwd, env=env, check=check)

    root.mkdir()
    before = command("release", check=False)
    command("new", NAME)
    for catalogue in ("mistakes.py", "alternatives.py"):
        (root / "solutions" / NAME / catalogue).unlink()
    said = {word: command(word) for word in ("release", "audit", "handout", "gradescope")}
    solved = (root / "build" / "solutions" / f"{NAME}.ipynb").read_bytes()
    return SimpleNamespace(root=root, command=command, before=before, said=said, solved=solved)


def test_the_engine_has_no_torch_and_nothing_of_this_course(engine):
    names = names_in(engine)
    assert {name.split("/")[0] for name in names} == {"labgrade", "labgrade-0.2.0.dist-info"}
    assert [name for name in names if re.search(OURS, name)] == []
    assert "nbgrader" in required_by(engine) and "torch" not in required_by(engine)


def test_the_three_lists_of_dependencies_agree():
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    engine = tomllib.loads((ROOT / "autograder" / "pyproject.toml").read_text())["project"]
    theirs = tomllib.loads(from_template("pyproject.toml", label="x"))["project"]
    assert set(ours["dependencies"]) - set(theirs["dependencies"]) == {"torch>=2.2"}
    staff = ours["optional-dependencies"]["staff"]
    assert set(engine["dependencies"]) == {*theirs["dependencies"], *staff}
    # One name, so that pip never keeps two. It takes the same version for the same files.
    assert {each["name"] for each in (ours, engine, theirs)} == {"labgrade"}
    assert {each["version"].partition("+")[0] for each in (ours, theirs)} == {engine["version"]}
    assert len({each["version"] for each in (ours, engine, theirs)}) == 3


def test_outside_a_course_the_engine_says_how_to_start_one(started):
    assert "labgrade new NAME" in started.before
    assert load_course(started.root).title == "Stats d été"
    assert "build/" in (started.root / ".gitignore").read_text()


def test_the_audit_says_what_it_could_not_prove(started):
    table, row, *rest = started.said["audit"].splitlines()
    assert row.split() == [NAME, "0", "100", "0", "0", "0", "0", "0/0", "14/14"]
    wrong, right, confined, verdict = rest
    assert verdict == "The audit passes."
    assert wrong.startswith("unproved: that plausible wrong") and "centre, covariance" in wrong
    assert right.startswith("unproved: that right") and f"{NAME}/alternatives.py" in right
    assert confined.startswith("unproved:") and "confined" in confined


def test_the_bundle_gives_full_marks(started):
    with Gradescope(started.root / "build" / "gradescope" / f"{NAME}.zip") as machine:
        assert machine.grade({f"{NAME}.ipynb": started.solved}).score == 100
        assert "torch" not in (machine.root / "source/requirements.txt").read_text()


def test_a_students_week(started, tmp_path):
    zipped = started.root / "build" / "handout.zip"
    assert [name for name in names_in(zipped) if re.search(f"{OURS}|^solutions", name)] == []
    shutil.unpack_archive(zipped, tmp_path / "course")
    desk = Desk(tmp_path / "course", unpack=False)
    env = make_environment(desk)
    (desk.root / NOTEBOOK).write_bytes(started.solved)
    assert "40 of 40" in run("make", "submit", "A=hw1", cwd=desk.root, env=env)
    (desk.root / f"assignments/{NAME}/test_{NAME}.py").write_text("# older")
    assert "Refreshed" in run("make", "update", f"FROM={zipped}", cwd=desk.root, env=env)
    assert "conda activate stats-d-ete" in (desk.root / "README.md").read_text(encoding="utf-8")

    wheel = wheel_of(desk.root, tmp_path)  # as Colab's set-up cell builds it
    assert required_by(wheel).isdisjoint({"torch", "labgrade", "nbgrader"})
    command = sys.executable, "-m", "labgrade", "grade", f"course/{NOTEBOOK}"
    installed = unpacked_wheel(wheel, tmp_path / "site")
    assert "40 of 40" in run(*command, cwd=tmp_path, env=installed)


@pytest.fixture
def course(started, tmp_path, monkeypatch):
    root = shutil.copytree(started.root, tmp_path / "course")
    shutil.rmtree(root / "build")
    monkeypatch.chdir(root)
    return root


def test_with_our_course_installed_a_new_one_still_ships_nothing_of_it(course):
    assert "labkit" in load_course(course).given_packages
    files = handout(load_course(course))
    assert [name for name in files if re.search(OURS, name)] == []
    assert b"labkit" not in files["README.md"]


def test_the_staffs_own_project_files_stay_with_them(course):
    for name in ("pyproject.toml", "environment.yml", "Makefile", ".gitignore"):
        (course / name).write_text("# 31337")
    assert not any(b"31337" in each for each in handout(load_course(course)).values())


@pytest.mark.parametrize("torch", [False, True])
def test_torch_is_installed_only_for_a_course_that_asks_for_it(course, tmp_path, torch):
    if torch:
        edit(course / "course.toml", '["numpy"]', '["numpy", "torch"]')
    settings = load_course(course)
    files = project_files(settings, settings.assignments)
    assert (b"pytorch-cpu" in files["environment.yml"]) == torch
    assert ("torch" in dependencies(files["pyproject.toml"].decode())) == torch

    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    tools = tmp_path / ".venv" / "bin"
    tools.mkdir(parents=True)
    for name in ("pip", "python"):  # they only print their arguments, and have no torch
        (tools / name).write_text('#!/bin/sh\necho "$@"\n[ "$3" != "import torch" ]\n')
        (tools / name).chmod(0o755)
    printed = run("make", "grade", cwd=tmp_path, env=outside_make())
    assert "install -qq -e ." in printed and ("torch==" in printed) == torch


@pytest.mark.parametrize(
    "listed, pip, installed, imported",
    [
        ("sklearn", "", "scikit-learn", "sklearn"),
        ("scikit-learn", "", "scikit-learn", "sklearn"),
        ("sklearn", 'sklearn = "scikit-learn>=1.5"', "scikit-learn>=1.5", "sklearn"),
        ("dateutil", 'dateutil = "python-dateutil"', "python-dateutil", "dateutil"),
        ("einops", "", "einops", "einops"),
        ("labgrade", "", None, "labgrade"),
        ("fractions", "", None, "fractions"),
        ("numpy.linalg", "", None, "numpy"),
    ],
)
@pytest.mark.parametrize("whose", ["theirs", "ours"])
def test_handout_and_bundle_install_a_package_by_pips_name(
    course, whose, listed, pip, installed, imported
):
    if whose == "ours":
        shutil.copy(ROOT / "pyproject.toml", course)

    def installs():
        settings = load_course(course)
        files = project_files(settings, settings.assignments)
        return dependencies(files["pyproject.toml"].decode()), requirements(*settings.assignments)

    before = installs()
    edit(course / "course.toml", PACKAGES, f'packages = ["{listed}"]\n[pip]\n{pip}\n')
    for old, new in zip(before, installs(), strict=True):
        assert set(new) - set(old) == {installed} - {None}
    assert imported in load_course(course).assignments[0].packages


def test_our_handout_keeps_our_own_project_files():
    files = project_files(COURSE, [replace(COURSE.assignment("a5"), imports=("numpy", "labkit"))])
    for name in ("pyproject.toml", "environment.yml", ".gitignore"):
        assert files[name] == (ROOT / name).read_bytes()


@pytest.mark.parametrize(
    "settings, said",
    [
        ('packages = ["--index-url x"]', "packages must be"),
        ('packages = [""]', "packages must be"),
        ('pip = ["scikit-learn"]', "pip must be a table"),
        ('packages = ["sklearn"]\n[pip]\nsklearn = 1', "pip.sklearn must be"),
        ('packages = ["kit"]\n[pip]\nkit = "a\\"\\n-e ."', "pip.kit must be"),
        ('packages = ["kit"]\n[pip]\nkit = "LabGrade>=1"', "pip.kit must be"),
        ('packages = ["sklearn"]\n[pip]\nscikit-learn = "sklearn"', "pip.scikit-learn is for"),
        ('packages = ["dateutil"]', '"dateutil" = "python-dateutil"'),
    ],
)
@pytest.mark.parametrize("command", ["release", "handout", "gradescope"])
def test_a_bad_setting_is_refused_by_key(course, capsys, command, settings, said):
    edit(course / "course.toml", PACKAGES, f"{settings}\n")
    before = files_in(course)
    assert main([command]) == 1
    assert said in capsys.readouterr().err
    assert files_in(course) == before


def test_a_version_that_no_bundle_has_is_refused(course, capsys):
    edit(course / "course.toml", PACKAGES, f'{PACKAGES}\n[pip]\nnumpy = "numpy<2"\n')
    assert main(["gradescope"]) == 1
    assert "pip.numpy" in capsys.readouterr().err and not (course / "build").exists()


@pytest.mark.parametrize(
    "settings, said",
    [('title = "Mine"', ""), ("titel = 1", "titel"), ("assignments = {a = {}}", "not valid TOML")],
)
def test_new_adds_to_settings_that_were_written_first(
    tmp_path, monkeypatch, capsys, settings, said
):
    (tmp_path / "course.toml").write_text(settings)
    monkeypatch.chdir(tmp_path)
    assert main(["new", NAME]) == bool(said)
    if said:
        assert said in capsys.readouterr().err
        assert files_in(tmp_path) == {"course.toml": settings.encode()}
    else:
        assert load_course(tmp_path).title == "Mine" and load_course(tmp_path).assignment(NAME)


def test_this_course_requires_its_catalogues():
    assert all(each.require_catalogues for each in COURSE.assignments)


def test_a_mistake_that_spoils_a_shared_worker_fails_no_right_answer(started, course):
    (course / "solutions" / NAME / "alternatives.py").write_text(from_template("alternatives.py"))
    edit(course / "solutions" / NAME / f"{NAME}.py", "x.mean(axis=0)", "np.mean(x, axis=0)")
    (course / "solutions" / NAME / "mistakes.py").write_text(
        "from labgrade.catalogue import Mistake\n"
        'MISTAKES = [Mistake("covariance", "No.", {"centre(x)": "np.mean = x"})]\n'
    )
    started.command("release", cwd=course)
    row = started.command("audit", cwd=course).splitlines()[1]
    assert row.split() == [NAME, "0", "100", "1", "1", "1", "1", "4/4", "14/14"]


@pytest.mark.slow
def test_from_git_to_a_students_laptop_and_colab(tmp_path):
    def environment(name, package):
        run(sys.executable, "-m", "venv", name, cwd=tmp_path)
        tools = tmp_path / name / "bin"
        run(tools / "pip", "install", "-q", package, cwd=tmp_path, env=outside_make())
        return tools

    def installed(tools):
        return run(tools / "pip", "list", cwd=tmp_path, env=outside_make()).split()

    staff = environment("staff", f"git+{ROOT.as_uri()}#subdirectory=autograder")
    root, student = tmp_path / "course", tmp_path / "student"
    root.mkdir()
    run(staff / "labgrade", "new", NAME, cwd=root, env=outside_make())
    run(staff / "pip", "install", "-q", "scikit-learn", cwd=root, env=outside_make())
    edit(root / "course.toml", PACKAGES, 'packages = ["sklearn"]')
    for command in ("release", "audit", "handout", "gradescope"):
        assert "unproved" not in run(staff / "labgrade", command, cwd=root, env=outside_make())

    solved = Notebook(json.loads((root / "build" / "solutions" / f"{NAME}.ipynb").read_bytes()))
    answer = (
        "from sklearn.preprocessing import scale\ndef centre(x): return scale(x, with_std=False)"
    )
    shutil.unpack_archive(root / "build" / "handout.zip", student)
    (student / NOTEBOOK).write_bytes(bytes(solved.answer("centre", answer)))
    assert "40 of 40" in run("make", "grade", cwd=student, env=outside_make())

    colab = environment("colab", "ipykernel")
    spec = {"argv": [str(colab / "python"), "-m", "ipykernel", "-f", "{connection_file}"]}
    (tmp_path / "kernels" / "bare").mkdir(parents=True)
    (tmp_path / "kernels" / "bare" / "kernel.json").write_text(json.dumps(spec))
    setup = solved.source("setup").replace('= ""', '= "course/build/handout.zip"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(tmp_path))
        with kernel_in(tmp_path, outside_make(), kernel_name="bare") as kernel:
            assert "centre: passed" in kernel.run(setup, answer, 'check("centre")').text
    for tools in (staff, student / ".venv" / "bin", colab):
        assert "torch" not in installed(tools)
