"""`labgrade update`, from real git repositories and from zips, after both sides made changes."""

import itertools
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
from functools import cache

import pytest
from desk import (
    COURSE,
    GRIDWORLD,
    Desk,
    as_released,
    blank,
    files_in,
    make_environment,
    own_code,
    points_of,
    run,
    solved,
    with_answers,
    without_ids,
)
from support import ROOT, Notebook, labgrade, zipped

from labgrade.authoring.handout import handout
from labgrade.cli import main
from labgrade.model.course import ENGINE
from labgrade.update.folder import install
from labgrade.update.handout import split_handout
from labgrade.update.notebook import serialise

NOTEBOOK, TESTS, MANIFEST = (
    path.relative_to(ROOT).as_posix()
    for path in (GRIDWORLD.notebook, GRIDWORLD.public_tests, GRIDWORLD.manifest_file)
)
# The handout of version 1, without its data, its pictures and the first four assignments.
VERSION_1 = ROOT / "tests" / "stored" / "version_1_handout.zip"
WORDING, ESSAY = "follow `policy`", "The exit below is too near."


def work():
    return with_answers("rollout", "q_values").answer("answer-1", ESSAY).add("mine = 1")


def reworded(notebook, number):
    return notebook.answer("rollout", notebook.source("rollout").replace(WORDING, f"fix {number}"))


@cache
def release(number=0):
    """Return a small handout. Each after the first has another docstring and another test file."""
    left_out = r"data/|assignments/a[1-4]|autograder/public/a[1-4]|.*png$"
    files = {name: data for name, data in handout(COURSE).items() if not re.match(left_out, name)}
    if number == 0:
        return {**files, "autograder/labgrade/withdrawn.py": b"# soon to go"}
    document = as_released(reworded(blank(), number)).document
    files[NOTEBOOK] = serialise(document)
    files[MANIFEST] = json.dumps({**json.loads(files[MANIFEST]), "notebook": document}).encode()
    files[TESTS] += f"# fix {number}\n".encode()
    return files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def git(folder, *arguments, check=True):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return run("git", *author, *arguments, cwd=folder, check=check)


def publish(repository, files):
    for name in files_in(repository):
        (repository / name).unlink()
    write(repository, files)
    git(repository, "add", "--all")
    git(repository, "commit", "-m", "Hand out")


@pytest.fixture(autouse=True)
def no_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def staff(tmp_path):
    git(tmp_path, "init", "staff")
    publish(tmp_path / "staff", release())
    return tmp_path / "staff"


@pytest.fixture
def cloned(staff, tmp_path):
    git(tmp_path, "clone", staff, "cours d'été")
    desk = Desk(tmp_path / "cours d'été", unpack=False)
    desk.save(work())
    publish(staff, release(1))
    return desk


@pytest.fixture
def unzipped(tmp_path):
    desk = Desk(tmp_path / "course", unpack=False)
    write(desk.root, release())
    desk.save(work())
    (tmp_path / "new.zip").write_bytes(zipped(release(1)))
    return desk


@pytest.fixture
def update(monkeypatch, capsys):
    """Run the command in this process, and return what it printed."""

    def update(desk, *arguments, code=0):
        monkeypatch.chdir(desk.folder)
        returned, printed = main(["update", *map(str, arguments)]), capsys.readouterr()
        assert returned == code, printed
        return printed.out + printed.err

    return update


def sources_in(path):
    return [cell["source"] for cell in Notebook(json.loads(path.read_bytes())).cells]


def assert_updated(desk, number=1):
    assert sources_in(desk.notebook) == [cell["source"] for cell in reworded(work(), number).cells]
    files = {name: data.replace(b"\r\n", b"\n") for name, data in files_in(desk.root).items()}
    expected = {name: data for name, data in release(number).items() if name != NOTEBOOK}
    assert [name for name in expected if files.get(name) != expected[name]] == []
    assert "autograder/labgrade/withdrawn.py" not in files


def backups(desk):
    return [path.read_bytes() for path in desk.root.glob(f".backups/*/{NOTEBOOK}")]


def test_make_update_in_a_clone(cloned, staff):
    git(cloned.root, "pull", check=False)
    env = make_environment(cloned)
    printed = run("make", "update", cwd=cloned.root, env=env)
    assert f"Updated {NOTEBOOK}, with your work" in printed and f"Refreshed {TESTS}" in printed
    assert "pip install" not in printed
    assert_updated(cloned)
    assert backups(cloned) == [bytes(work())]
    assert git(cloned.root, "status", "--short") == f" M {NOTEBOOK}\n"
    assert git(cloned.root, "rev-parse", "HEAD") == git(staff, "rev-parse", "HEAD")
    # Even in the whole folder, the grader sees one notebook.
    report = labgrade("grade", ".", "--json", cwd=cloned.root).stdout
    assert json.loads(report)["score"] == points_of("rollout", "q_values")
    assert ESSAY in report and "older release" not in report and "backups" not in report


def test_make_update_with_a_zip(unzipped, tmp_path):
    odd = (tmp_path / "new.zip").rename(tmp_path / "handout (1) '$x'.zip")
    env = make_environment(unzipped)
    assert "FROM=" in run("make", "update", cwd=unzipped.root, env=env)
    assert "FROM=" in run("make", "update", "handout.zip", cwd=unzipped.root, env=env, check=False)
    run("make", "update", f"FROM={odd}", cwd=unzipped.root, env=env)
    assert_updated(unzipped)
    assert backups(unzipped) == [bytes(work())]


def test_a_second_run_changes_nothing_and_a_later_update_works(cloned, staff, update):
    update(cloned)
    before = files_in(cloned.root), files_in(cloned.root / ".backups")
    assert "up to date" in update(cloned)
    assert (files_in(cloned.root), files_in(cloned.root / ".backups")) == before
    publish(staff, release(2))
    update(cloned)
    assert_updated(cloned, 2)
    assert len(backups(cloned)) == 2


@pytest.mark.parametrize("history", ["continued", "begun again"])
def test_a_students_commits_and_staged_files_are_kept(cloned, staff, update, history):
    cloned.save(with_answers("rollout"))
    write(cloned.root, {"notes.txt": b"mine", "staged.txt": b"staged"})
    git(cloned.root, "add", "notes.txt", NOTEBOOK)
    git(cloned.root, "commit", "-m", "My work")
    git(cloned.root, "add", "staged.txt")
    own_commit = git(cloned.root, "rev-parse", "HEAD").strip()
    cloned.save(work())
    if history == "begun again":
        shutil.rmtree(staff / ".git")
        git(staff, "init")
        publish(staff, release(1))

    update(cloned)
    assert_updated(cloned)
    parents = git(cloned.root, "rev-parse", "HEAD^1", "HEAD^2").split()
    assert parents == [own_commit, git(staff, "rev-parse", "HEAD").strip()]
    assert git(cloned.root, "status", "--short") == f" M {NOTEBOOK}\nA  staged.txt\n"
    assert git(cloned.root, "show", f"HEAD:{NOTEBOOK}").encode() == bytes(with_answers("rollout"))
    assert (cloned.root / "notes.txt").read_bytes() == b"mine"


def test_a_pull_that_ended_in_a_conflict_is_named(cloned, update):
    git(cloned.root, "commit", "-am", "My work")
    git(cloned.root, "pull", "--no-rebase", check=False)
    assert "git merge --abort" in update(cloned, code=1)
    git(cloned.root, "merge", "--abort")
    update(cloned)
    assert_updated(cloned)


def test_the_students_own_repository_is_not_taken_for_the_staffs(cloned, staff, update, tmp_path):
    git(tmp_path, "init", "--bare", "own")
    git(cloned.root, "remote", "set-url", "origin", tmp_path / "own")
    git(cloned.root, "commit", "-am", "My work")
    git(cloned.root, "push", "origin", "HEAD")
    assert "git remote add upstream" in update(cloned, code=1)
    git(cloned.root, "remote", "add", "upstream", staff)
    update(cloned)
    assert_updated(cloned)


def test_a_repository_out_of_reach_changes_nothing(cloned, staff, update):
    before = files_in(cloned.root)
    shutil.rmtree(staff)
    assert "`git fetch` failed" in update(cloned, code=1)
    assert files_in(cloned.root) == before


def test_a_clone_with_windows_line_endings(staff, update, tmp_path):
    git(tmp_path, "clone", "--config", "core.autocrlf=true", staff, "course")
    desk = Desk(tmp_path / "course", unpack=False)
    assert b"\r\n" in (desk.root / TESTS).read_bytes()
    desk.notebook.write_bytes(b"\xef\xbb\xbf" + bytes(work()).replace(b"\n", b"\r\n"))
    publish(staff, release(1))
    update(desk)
    assert_updated(desk)
    assert git(desk.root, "diff", "--name-only", "HEAD").splitlines()[-1:] == [NOTEBOOK]


@pytest.mark.parametrize("form", ["in a folder of the zip", "unpacked"])
def test_a_handout_as_it_is_downloaded(unzipped, update, tmp_path, form):
    files = {f"labs-main/{name}": content for name, content in release(1).items()}
    path = tmp_path / "labs-main"
    if form == "unpacked":
        write(tmp_path, {**files, "labs-main/.DS_Store": b""})
    else:
        path.write_bytes(zipped({**files, "__MACOSX/labs-main/._x": "", "labs-main/../../x": ""}))
    update(unzipped, path)
    assert_updated(unzipped)
    assert files_in(unzipped.root).keys() == release(1).keys() and not (tmp_path / "x").exists()


def test_another_courses_handout_is_refused(unzipped, update, tmp_path):
    (tmp_path / "other.zip").write_bytes(zipped({"course.toml": 'title = "Databases"'}))
    assert "another course" in update(unzipped, tmp_path / "other.zip", code=1)


def test_a_renamed_notebook_with_no_ids_and_the_students_other_files(unzipped, update, tmp_path):
    unzipped.notebook.unlink()
    own = {".gitignore": b"*.pt", "assignments/a5_gridworld/mine.py": b"x = 1", TESTS: b"# mine"}
    write(unzipped.root, own)
    renamed = unzipped.folder / "my answers.ipynb"
    renamed.write_bytes(bytes(without_ids(work())))
    update(unzipped, tmp_path / "new.zip")
    assert sources_in(renamed) == [cell["source"] for cell in reworded(work(), 1).cells]
    files = files_in(unzipped.root)
    assert files[".gitignore"] == b"*.pt\n" + release(1)[".gitignore"]
    assert files["assignments/a5_gridworld/mine.py"] == b"x = 1"
    assert [path.read_bytes() for path in unzipped.root.glob(f".backups/*/{TESTS}")] == [b"# mine"]


@pytest.mark.parametrize("accident", ["damaged", "saved over from an open tab"])
def test_a_notebook_that_missed_its_update_gets_it_later(unzipped, update, tmp_path, accident):
    if accident == "damaged":
        unzipped.notebook.write_bytes(bytes(work())[:900])
        assert "Not updated" in update(unzipped, tmp_path / "new.zip", code=1)
        assert unzipped.notebook.read_bytes() == bytes(work())[:900]
    else:
        update(unzipped, tmp_path / "new.zip")
    unzipped.save(work())
    update(unzipped)
    assert_updated(unzipped)


# Runs the command, and ends the process with no clean-up just before its Nth rename, removal or
# call of git. Those are the only steps that change what the student has.
KILLED = """
import os, sys
from labgrade.cli import main

steps = int(sys.argv[1])
def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove", "subprocess.Popen"):
        steps -= 1
        if steps == 0:
            os._exit(9)
sys.addaudithook(count)
sys.exit(main(["update"]))
"""


def test_a_kill_at_any_step_loses_nothing(cloned, update, tmp_path):
    git(cloned.root, "commit", "-am", "My work")
    for step in itertools.count(12, 6):  # it only reads before that
        desk = Desk(shutil.copytree(cloned.root, tmp_path / str(step)), unpack=False)
        code = subprocess.run([sys.executable, "-c", KILLED, str(step)], cwd=desk.root).returncode
        assert bytes(work()) in [desk.notebook.read_bytes(), *backups(desk)]
        assert solved().source("q_values") in sources_in(desk.notebook)
        update(desk)
        assert_updated(desk)
        assert git(desk.root, "status", "--short") == f" M {NOTEBOOK}\n"
        if code == 0:
            break
        assert code == 9
    assert step > 30


def test_a_full_disk_changes_nothing(unzipped, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    # The backups fit, and this new file does not.
    size = 2 * len(release()[MANIFEST])
    (tmp_path / "new.zip").write_bytes(zipped({**release(1), "data/new": bytes(2 * size)}))
    before = files_in(unzipped.root)
    command = [sys.executable, "-m", "labgrade", "update", tmp_path / "new.zip"]
    done = subprocess.run(
        command, cwd=unzipped.root, preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, "labgrade: File too large.\n")
    assert files_in(unzipped.root) == before


def assert_left_version_1(desk, env):
    files = files_in(desk.root)
    assert {name for name in files if not name.startswith("assignments/labkit")} == {
        name for name in release(1) if not name.startswith("assignments/labkit")
    }
    assert f"{points_of('rollout', 'q_values'):g} of 40" in run(
        "make", "grade", "A=a5", cwd=desk.root, env=env
    )
    assert not (desk.root / "autograder" / "labgrade" / "worker").exists()
    assert "fix 1" in desk.notebook.read_text() and ESSAY in desk.notebook.read_text()


def work_in_version_1(desk):
    notebook = Notebook(json.loads(desk.notebook.read_bytes()))
    for name in ("rollout", "q_values", "answer-1"):
        notebook = notebook.answer(name, work().source(name))
    desk.save(notebook)


def upgrade_steps(heading):
    """Return the commands that CHANGELOG.md gives under a line."""
    text = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").partition(heading)[2]
    return [shlex.split(line) for line in text.split("```")[1].strip().splitlines()[1:]]


def test_the_upgrade_of_a_version_1_clone(staff, tmp_path):
    shutil.unpack_archive(VERSION_1, tmp_path / "old")
    publish(staff, files_in(tmp_path / "old"))
    git(tmp_path, "clone", staff, "course")
    desk = Desk(tmp_path / "course", unpack=False)
    work_in_version_1(desk)
    publish(staff, release(1))
    env = {**os.environ, "PYTHONPATH": own_code(desk.root)}  # as an editable install has it
    for step in upgrade_steps("If you cloned")[:-1]:  # the last is pip's
        if step[0] == "labgrade":
            step = [sys.executable, "-m", *step]
        run(*step, cwd=desk.root, env=env)
    assert git(desk.root, "status", "--short") == f" M {NOTEBOOK}\n"
    assert_left_version_1(desk, make_environment(desk))


@pytest.mark.parametrize("after_init", [False, True])
def test_the_upgrade_of_a_version_1_zip(tmp_path, after_init):
    desk = Desk(tmp_path / "course", unpack=False)
    shutil.unpack_archive(VERSION_1, desk.root)
    work_in_version_1(desk)
    (tmp_path / "new.zip").write_bytes(zipped(release(1)))
    if after_init:  # as version 1's guide says
        install(split_handout(release(1), "The new handout"), desk.root)
    site = desk.root / ".venv" / "site-packages"  # where `pip install` puts the new code
    shutil.copytree(ENGINE, site / "labgrade")
    command = [sys.executable, "-m", "labgrade", "update", tmp_path / "new.zip"]
    printed = run(*command, cwd=desk.root, env={**os.environ, "PYTHONPATH": str(site)})
    assert "Not merged" not in printed
    assert ("so that its new code is used" in printed) == (not after_init)
    assert_left_version_1(desk, make_environment(desk))


def test_it_needs_no_package_that_version_1_lacked(unzipped, tmp_path):
    """A new handout's packages are installed only after its update has run."""
    code = (
        "import sys; before = set(sys.modules); from labgrade.cli import main; "
        "main(['update', sys.argv[1]]); main(['init', '.']); print(*set(sys.modules) - before)"
    )
    env = {**os.environ, "PYTHONPATH": own_code(unzipped.root)}  # not the staff's repository
    printed = run(sys.executable, "-c", code, tmp_path / "new.zip", cwd=unzipped.root, env=env)
    imported = {name.partition(".")[0] for name in printed.splitlines()[-1].split()}
    assert imported - sys.stdlib_module_names - {"rich", "tomli"} == {"labgrade"}
