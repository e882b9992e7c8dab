"""The wheel, the sdist and the handout: they work away from the checkout, and hold no secret."""

import ast
import json
import re
import shutil
import sys
import tarfile
import zipfile

import pytest
from desk import (
    COURSE,
    GRIDWORLD,
    Desk,
    as_released,
    blank,
    kernel_in,
    outside_make,
    points_of,
    run,
    solved,
    unpacked_wheel,
    with_answers,
)
from support import ROOT, Notebook

from labgrade.authoring.handout import handout
from labgrade.authoring.markers import BEGIN, END
from labgrade.authoring.source import Source
from labgrade.authoring.variants import catalogue_of
from labgrade.model.course import ENGINE
from labgrade.model.documents import write_zip

STAFF_FILES = r"hidden/|solutions/|seed\.txt|(_hidden|mistakes|alternatives|claims)\.py$"
SHORTEST = 40  # characters; less is an idiom, such as the unpacking of a shape
TORCH = re.findall(r"TORCH := (\S+)", (ENGINE / "authoring/templates/Makefile").read_text())[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run(sys.executable, "-m", "hatchling", "build", "-d", folder, cwd=ROOT)
    write_zip(folder / "handout.zip", handout(COURSE))
    patterns = {"wheel": "*.whl", "sdist": "*.tar.gz", "handout": "*.zip"}
    return {kind: next(folder.glob(pattern)) for kind, pattern in patterns.items()}


@pytest.fixture(scope="module")
def with_wheel(built, tmp_path_factory):
    return unpacked_wheel(built["wheel"], tmp_path_factory.mktemp("site"))


def members(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(path) as archive:
        return {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}


def squeezed(text):
    """Whole words and signs, without layout or JSON's, so that a notebook hides no line."""
    return " ".join(re.findall(r'\w+|[^\w\s\\",]', text.replace("\\n", " ")))


def lines_of(*texts):
    """Each line, and each pair of lines, that is long enough to give something away."""
    found = set()
    for text in texts:
        lines = list(filter(None, map(squeezed, text.split("\n"))))
        pairs = (f"{first} {second}" for first, second in zip(lines, lines[1:], strict=False))
        long = (each for each in (*lines, *pairs) if len(each.replace(" ", "")) >= SHORTEST)
        found.update(f" {each} " for each in long)
    return found


@pytest.fixture(scope="module")
def secrets():
    kinds = ("solution", "model answer", "mistake", "hidden test")
    found = {kind: set() for kind in kinds}
    for assignment in COURSE.assignments:
        cells = Source(assignment).cells
        for cell in cells:
            found["solution"] |= lines_of(*re.findall(f"(?s){BEGIN}(.*?)### {END}", cell.text))
        found["model answer"] |= lines_of(*(cell.text for cell in cells if "answer" in cell.tags))
        for mistake in catalogue_of(assignment)["MISTAKES"]:
            found["mistake"] |= lines_of(*mistake.edits, *mistake.edits.values())
        # Hidden tests share lines with the public ones, so each is known by its name and claim.
        for node in ast.parse(assignment.hidden_tests.read_bytes()).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                found["hidden test"] |= lines_of(f"def {node.name}(", ast.get_docstring(node))
    return {**found, "seed": {COURSE.secret_seed.read_text().strip()}}


def leaks(files, secrets):
    found = []
    for name, content in files.items():
        if not name.endswith((".xz", ".png")):
            text = f" {squeezed(content.decode(errors='replace'))} "
            found += [
                (kind, name, each) for kind in secrets for each in secrets[kind] if each in text
            ]
    return found


@pytest.mark.parametrize("kind", ["handout", "wheel", "sdist"])
def test_nothing_of_the_staffs_is_given_out(built, secrets, kind):
    files = members(built[kind])
    assert any(name.endswith("test_a5_gridworld.py") for name in files)
    assert [name for name in files if re.search(STAFF_FILES, name)] == []
    assert leaks(files, secrets) == []


@pytest.mark.parametrize("assignment", COURSE.assignments, ids=lambda each: each.name)
def test_the_search_finds_what_is_planted(secrets, tmp_path, assignment):
    planted = {
        "solution": bytes(solved(assignment.name)),
        "model answer": bytes(solved(assignment.name)),
        "mistake": assignment.source.with_name("mistakes.py").read_bytes(),
        "hidden test": assignment.hidden_tests.read_bytes(),
        "seed": COURSE.secret_seed.read_bytes(),
    }
    write_zip(tmp_path / "planted.zip", planted)
    found = {(kind, name) for kind, name, _ in leaks(members(tmp_path / "planted.zip"), secrets)}
    assert found >= {(kind, kind) for kind in secrets}


def test_the_sdist_builds_the_same_wheel(built, tmp_path):
    run("tar", "xf", built["sdist"], "--strip-components=1", cwd=tmp_path)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=tmp_path)
    assert members(next(tmp_path.glob("dist/*.whl"))) == members(built["wheel"])


def a_students_day(command, folder, env):
    assert "labgrade init" in run(*command, "grade", cwd=folder, env=env, check=False)
    assert "labgrade init" in run(*command, "submit", "a5", cwd=folder, env=env, check=False)
    run(*command, "init", "course", cwd=folder, env=env)
    desk = Desk(folder / "course", unpack=False)
    desk.save(with_answers("rollout"))
    total = f"{points_of('rollout'):g} of 40 public points"
    assert total in run(*command, "grade", cwd=desk.root, env=env)
    assert total in run(*command, "submit", "a5", cwd=desk.root, env=env)
    upload = desk.root / "build" / "submissions" / "a5_gridworld.zip"
    assert total in run(*command, "grade", upload, cwd=folder, env=env)
    return desk


def test_the_wheel_works_away_from_the_checkout(with_wheel, tmp_path):
    desk = a_students_day([sys.executable, "-m", "labgrade"], tmp_path, with_wheel)
    written = {path.relative_to(desk.root).as_posix() for path in desk.root.rglob("*")}
    assert written >= handout(COURSE).keys()


def test_the_wheel_knows_its_given_code_and_data(with_wheel, tmp_path):
    code = (
        "import labkit.files; from labgrade.model.course import find_course; c = find_course(); "
        "print(*c.given_packages, *c.given_packages.values(), c.data == labkit.files.DATA)"
    )
    printed = run(sys.executable, "-c", code, cwd=tmp_path, env=with_wheel)
    assert printed.split() == ["labkit", f"{with_wheel['PYTHONPATH']}/labkit", "True"]


def test_a_notebook_from_colab_is_updated_with_no_course_folder(with_wheel, tmp_path):
    older = as_released(blank().with_cells(blank().cells[1:]).add("withdrawn = True"))
    work = older.answer("rollout", solved().source("rollout"))
    del work.document["metadata"]["labgrade"]
    path = tmp_path / "Copy of a5.ipynb"
    path.write_bytes(bytes(work))
    run(sys.executable, "-m", "labgrade", "update", path.name, cwd=tmp_path, env=with_wheel)
    assert Notebook(json.loads(path.read_bytes())).cells == with_answers("rollout").cells
    assert [each.read_bytes() for each in tmp_path.glob(".backups/*/*.ipynb")] == [bytes(work)]


def a_day_on_colab(kernel, setup):
    """There is no course folder and no notebook file."""
    assert kernel.run(setup).error == ""
    assert "content" in kernel.run("check._assignment.course.root.name").text
    kernel.run("import numpy as np", blank().source("rollout"))
    assert "not started" in kernel.run('check("rollout")').text
    shown = kernel.run(solved().source("rollout"), 'check("rollout")').text
    assert shown.startswith("rollout: passed.") and "\n" not in shown
    assert kernel.run("from labkit import files; len(files.read_table('msweb.tsv.xz')) > 9").text


def test_a_hosted_kernel_needs_no_files(with_wheel, tmp_path):
    with kernel_in(tmp_path, with_wheel) as kernel:
        a_day_on_colab(kernel, blank().source("setup"))
        assert list(tmp_path.iterdir()) == []

        helper = "import numpy as np\n" + solved().source("rollout")
        (tmp_path / "uploaded.py").write_text(helper)
        kernel.run(f"%%writefile written.py\n{helper}", "importlib.invalidate_caches()")
        assert "hand that in" in kernel.run("from uploaded import rollout", 'check("rollout")').text
        shown = kernel.run("from written import rollout", 'check("rollout")').text
        assert shown.startswith("rollout: passed.") and "\n" not in shown


def new_environment(folder, *packages):
    run(sys.executable, "-m", "venv", folder, cwd=folder.parent)
    for each in (TORCH, *packages):  # torch first, or pip takes the newest, with CUDA
        run(folder / "bin" / "pip", "install", "-q", each, cwd=folder.parent, env=outside_make())
    return folder / "bin"


@pytest.mark.slow
def test_installed_from_a_wheel_and_from_git(built, tmp_path):
    tools = new_environment(tmp_path / "env")
    for number, source in enumerate([built["wheel"], f"git+{ROOT.as_uri()}", built["handout"]]):
        folder = tmp_path / str(number)
        folder.mkdir()
        run(tools / "pip", "install", "-q", source, cwd=folder, env=outside_make())
        a_students_day([tools / "labgrade"], folder, outside_make())
        run(tools / "pip", "uninstall", "-qy", "labgrade", cwd=folder)
    installed = run(tools / "pip", "freeze", cwd=tmp_path).lower()
    assert not re.search("nbgrader|jupyterlab|jupytext|transformers|seccomp", installed)


@pytest.mark.slow
def test_make_sets_up_an_unpacked_handout(built, tmp_path):
    shutil.unpack_archive(built["handout"], tmp_path / "mon cours d'été")
    desk = Desk(tmp_path / "mon cours d'été", unpack=False)
    new_environment(desk.root / ".venv")
    desk.save(with_answers("rollout"))
    for target in ("grade", "submit"):
        printed = run("make", target, "A=a5", cwd=desk.root, env=outside_make())
        assert f"{points_of('rollout'):g} of 40" in printed
        assert ("Setting up" in printed) == (target == "grade")


@pytest.mark.slow
def test_the_set_up_cell_installs_the_course_on_a_bare_kernel(built, tmp_path):
    repository, empty = tmp_path / "repository", tmp_path / "empty"
    shutil.unpack_archive(built["handout"], repository)
    author = ["-c", "user.name=test", "-c", "user.email="]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Hand out"]):
        run("git", *arguments, cwd=repository)
    tools = new_environment(tmp_path / "env", "ipykernel")
    spec = {"argv": [str(tools / "python"), "-m", "ipykernel", "-f", "{connection_file}"]}
    (tmp_path / "kernels" / "bare").mkdir(parents=True)
    (tmp_path / "kernels" / "bare" / "kernel.json").write_text(json.dumps(spec))
    empty.mkdir()
    setup = blank().source("setup")

    def pointed_at(address):
        return re.sub('REPOSITORY = ".*"', f'REPOSITORY = "{address}"', setup)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(tmp_path))
        with kernel_in(empty, outside_make(), kernel_name="bare") as kernel:
            assert "the course's address" in kernel.run(pointed_at("")).error
            a_day_on_colab(kernel, pointed_at(f"git+{repository.as_uri()}"))

    download = with_answers("rollout").answer("setup", pointed_at(f"git+{repository.as_uri()}"))
    (empty / f"Copy of {GRIDWORLD.notebook.name}").write_bytes(bytes(download))
    printed = run(tools / "labgrade", "grade", ".", cwd=empty, env=outside_make())
    assert f"{points_of('rollout'):g} of 40" in printed
