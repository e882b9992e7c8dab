"""Slow checks of the real bundles: a clean system, Gradescope's limits, load and other versions."""

import ast
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from support import ROOT, Gradescope, Notebook, Results, labgrade

from labgrade.authoring.source import Source
from labgrade.authoring.variants import alternatives, mistakes
from labgrade.model.course import NEWEST_PYTHON, load_course
from labgrade.model.manifest import load_manifest
from labgrade.platforms.gradescope.bundle import PINS, SCRIPTS

pytestmark = pytest.mark.slow
ASSIGNMENTS = load_course(ROOT).assignments
every_assignment = pytest.mark.parametrize("assignment", ASSIGNMENTS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def bundles():
    """The real bundles, by assignment."""
    labgrade("gradescope", cwd=ROOT)
    return {each.name: ROOT / "build" / "gradescope" / f"{each.name}.zip" for each in ASSIGNMENTS}


def solved(assignment, variants=()):
    """Return the solved notebook, with each variant in place of its exercise's answer."""
    notebook = Notebook(Source(assignment).solved(load_manifest(assignment).notebook))
    for variant in variants:
        notebook = notebook.answer(variant.exercise, variant.code)
    return notebook


def half_wrong(assignment):
    """Return a notebook with a catalogued mistake in every other exercise."""
    every_other = load_manifest(assignment).names[::2]
    wrong = [
        each for each in mistakes(assignment, Source(assignment)) if each.exercise in every_other
    ]
    return solved(assignment, wrong)


def solved_after(assignment, *lines):
    """Return the solved notebook, in which the first function starts with these lines."""
    notebook = solved(assignment)
    for name in load_manifest(assignment).names:
        module = ast.parse(notebook.source(name))
        for node in module.body:
            if isinstance(node, ast.FunctionDef) and node.name == name:
                # As text, since this Python may be too old to parse the lines.
                code = notebook.source(name).split("\n")
                start = node.body[0].lineno - 1
                code[start:start] = [f"    {line}" for line in lines]
                return notebook.answer(name, "\n".join(code))
    raise LookupError(f"{assignment.name} has no function to write")


def verdicts(results):
    """Return each test's name and score."""
    return [(test["name"], test.get("score")) for test in results.report["tests"]]


def measured(run):
    """Return a call's result, with the CPU seconds and peak MB of the processes that it starts."""
    me, peak, done = psutil.Process(), 0, threading.Event()
    seconds = {}

    def watch():
        nonlocal peak
        while not done.wait(0.02):
            with suppress(psutil.Error):
                tree = me.children(recursive=True)
                seconds.update({each.pid: sum(each.cpu_times()[:2]) for each in tree})
                peak = max(peak, sum(each.memory_full_info().pss for each in tree) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = run()
    finally:
        done.set()
        watcher.join()
    return result, sum(seconds.values()), peak


@every_assignment
def test_an_honest_submission_needs_half_of_gradescopes_memory_and_time(bundles, assignment):
    others = alternatives(assignment, Source(assignment))
    with Gradescope(bundles[assignment.name]) as gradescope:
        notebooks = [
            solved(assignment, others),
            solved(assignment, others[::-1]),
            half_wrong(assignment),
        ]
        runs = [measured(lambda each=each: gradescope.grade(each)) for each in notebooks]
    seconds, megabytes = max(run[1] for run in runs), max(run[2] for run in runs)
    print(f"\n{assignment.name}: {seconds:.1f} CPU seconds, {megabytes:.0f} MB")
    assert [run[0].score for run in runs[:2]] == [100, 100]
    assert seconds / 0.5 < 600 / 2 and 0 < megabytes < 768 * 2**20 / 1e6 / 2


def test_a_submission_in_which_every_exercise_hangs_gets_results_in_time(bundles):
    assignment = max(ASSIGNMENTS, key=lambda each: len(load_manifest(each).names))
    notebook = solved(assignment)
    for name in load_manifest(assignment).names:
        notebook = notebook.answer(name, f"def {name}(*args, **kwargs):\n    while True: pass")
    with Gradescope(bundles[assignment.name]) as gradescope:
        results, seconds, _ = measured(lambda: gradescope.grade(notebook))
    print(f"\n{assignment.name}, every exercise hanging: {seconds:.0f} CPU seconds")
    assert results.score == 0 and "as a whole" not in results.visible
    assert seconds / 0.5 < 600


@every_assignment
def test_the_same_submission_gets_the_same_verdicts_twenty_times_under_load(bundles, assignment):
    notebook = half_wrong(assignment)
    with Gradescope(bundles[assignment.name]) as gradescope, ExitStack() as stack:
        first = gradescope.grade(notebook)
        assert 0 < first.score < 100
        for _ in range(os.cpu_count()):
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        for _ in range(20):
            assert verdicts(gradescope.grade(notebook)) == verdicts(first)


@pytest.fixture(scope="module")
def python_3_10():
    """The oldest Python that we support, with older NumPy and torch than the course's own."""
    prefix = ROOT / "build" / "python-3.10"
    if not (prefix / "ready").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba")
        packages = ["python=3.10", "pytorch-cpu<2.13", "numpy", "pip", "tqdm"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages],
            check=True,
        )
        requirements = SCRIPTS / "requirements.txt"
        subprocess.run(
            [prefix / "bin/python", "-m", "pip", "install", "-qqr", requirements], check=True
        )
        (prefix / "ready").touch()
    return prefix / "bin"


@every_assignment
def test_python_3_10_and_an_older_torch_give_the_same_verdicts(bundles, python_3_10, assignment):
    others = alternatives(assignment, Source(assignment))
    notebooks = [solved(assignment), solved(assignment, others), half_wrong(assignment)]
    with Gradescope(bundles[assignment.name]) as gradescope:
        here = [verdicts(gradescope.grade(each)) for each in notebooks]
        gradescope.environment["PATH"] = f"{python_3_10}:/usr/bin:/bin"
        assert [verdicts(gradescope.grade(each)) for each in notebooks] == here


@pytest.fixture(scope="module")
def clean_root():
    """A minimal Debian with nothing of ours, which reaches packages as this machine does."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("needs root and debootstrap")
    root = ROOT / "build" / "clean-root"
    shutil.rmtree(root, ignore_errors=True)
    bootstrap = ["debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root]
    subprocess.run(bootstrap, check=True, stdout=subprocess.DEVNULL)
    settings = [
        "/etc/hosts",
        "/etc/resolv.conf",
        *(os.environ.get(key, "") for key in ("PIP_CERT", "PIP_FIND_LINKS")),
    ]
    existing = [path for path in settings if path and Path(path).exists()]
    subprocess.run(["cp", "-rL", "--parents", *existing, root], check=True)
    yield root
    shutil.rmtree(root)


def inside(root, command, **settings):
    """Run a command in the clean system's /autograder, and return what it printed."""
    environment = {key: value for key, value in os.environ.items() if key.startswith("PIP_")}
    environment.update(PATH="/usr/sbin:/usr/bin:/sbin:/bin", HOME="/root", **settings)
    enter = f"mount -t proc proc {root}/proc && exec chroot {root}"
    script = f"{enter} bash -c {shlex.quote(f'cd /autograder && {command}')}"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def build_image(root, bundle):
    """Unpack a bundle in the clean system and run its setup.sh, as Gradescope does."""
    top = root / "autograder"
    shutil.rmtree(top, ignore_errors=True)
    shutil.unpack_archive(bundle, top / "source")
    shutil.copy(top / "source" / "run_autograder", top)
    (top / "run_autograder").chmod(0o755)
    (top / "submission").mkdir()
    inside(root, "bash source/setup.sh")


def graded_inside(root, notebook, **settings):
    """Return the results that the clean system's run_autograder gives a notebook."""
    (root / "autograder" / "submission" / "work.ipynb").write_bytes(bytes(notebook))
    inside(root, "./run_autograder", **settings)
    return Results(json.loads((root / "autograder" / "results" / "results.json").read_bytes()))


def installed(root):
    """Return the packages of the bundle's Python, as in "numpy==2.0.0"."""
    return set(inside(root, "/opt/labgrade/bin/python -m pip list --format=freeze").split())


HABITS = {
    "syntax of Python 3.12": ['info = {"n": 1}', 'print(f"{info["n"]}")'],
    "IPython's display": [
        "from IPython.display import HTML, clear_output, display",
        "clear_output(wait=True)",
        "display(HTML('<b>step</b>'))",
    ],
    "a plot": ["import matplotlib.pyplot as plt", "plt.plot([1, 2])", "plt.close()"],
    "a progress bar": ["from tqdm.notebook import tqdm", "for _ in tqdm(range(3)): pass"],
}


@every_assignment
def test_setup_and_run_autograder_work_in_a_clean_system(bundles, clean_root, assignment):
    build_image(clean_root, bundles[assignment.name])
    version = inside(clean_root, "/opt/labgrade/bin/python --version")
    assert version.startswith("Python {}.{}.".format(*NEWEST_PYTHON))
    assert inside(clean_root, "python3 --version").startswith("Python 3.11.")  # Debian 12's own
    assert installed(clean_root) <= set((PINS / "pypi.txt").read_text().split())

    others = alternatives(assignment, Source(assignment))
    right = {
        "the reference": solved(assignment),
        "other right answers": solved(assignment, others),
        **{habit: solved_after(assignment, *lines) for habit, lines in HABITS.items()},
    }
    for landlock in ("off", "on"):
        graded = {
            name: graded_inside(clean_root, notebook, LABGRADE_LANDLOCK=landlock)
            for name, notebook in right.items()
        }
        assert {name: each.visible for name, each in graded.items() if each.score < 100} == {}

    notebook = half_wrong(assignment)
    with Gradescope(bundles[assignment.name]) as gradescope:
        expected = verdicts(gradescope.grade(notebook))
    results, seconds, megabytes = measured(lambda: graded_inside(clean_root, notebook))
    print(f"\n{assignment.name}, half wrong: {seconds:.1f} CPU seconds, {megabytes:.0f} MB")
    assert verdicts(results) == expected
    assert 0 < megabytes < 768 / 2


def test_a_package_with_no_pin_is_held_at_the_pins_date(bundles, clean_root, tmp_path):
    # With the date moved back, only what has no pin can be installed, so nothing else is asked for.
    shutil.unpack_archive(bundles["a5_gridworld"], tmp_path / "bundle")
    (tmp_path / "bundle" / "pins" / "date.txt").write_text("2025-06-01T00:00:00Z")
    (tmp_path / "bundle" / "requirements.txt").write_text("einops\n")
    (tmp_path / "bundle" / "run_autograder").write_text("")  # nor can the self-test run
    build_image(clean_root, shutil.make_archive(tmp_path / "old", "zip", tmp_path / "bundle"))
    assert "einops==0.8.1" in installed(clean_root)  # 0.8.2 came later
