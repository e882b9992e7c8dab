"""Slow checks of the real bundles: a clean system, Gradescope's limits, load and other versions."""

import json
import os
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
from labgrade.model.course import load_course
from labgrade.model.manifest import load_manifest

pytestmark = pytest.mark.slow
ASSIGNMENTS = load_course(ROOT).assignments
every_assignment = pytest.mark.parametrize("assignment", ASSIGNMENTS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def bundles():
    labgrade("gradescope", cwd=ROOT)
    return {each.name: ROOT / "build" / "gradescope" / f"{each.name}.zip" for each in ASSIGNMENTS}


def solved(assignment, variants=()):
    notebook = Notebook(Source(assignment).solved(load_manifest(assignment).notebook))
    for variant in variants:
        notebook = notebook.answer(variant.exercise, variant.code)
    return notebook


def half_wrong(assignment):
    every_other = load_manifest(assignment).names[::2]
    wrong = [
        each for each in mistakes(assignment, Source(assignment)) if each.exercise in every_other
    ]
    return solved(assignment, wrong)


def verdicts(results):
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
    """Gradescope's Python, with older releases of NumPy and torch than the course was made with."""
    prefix = ROOT / "build" / "python-3.10"
    if not (prefix / "ready").exists():
        if not shutil.which("micromamba"):
            pytest.skip("needs micromamba")
        packages = ["python=3.10", "pytorch-cpu<2.13", "numpy", "pip", "tqdm"]
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages],
            check=True,
        )
        requirements = ROOT / "autograder/labgrade/platforms/gradescope/scripts/requirements.txt"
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
    environment = {key: value for key, value in os.environ.items() if key.startswith("PIP_")}
    environment.update(PATH="/usr/sbin:/usr/bin:/sbin:/bin", HOME="/root", **settings)
    enter = f"mount -t proc proc {root}/proc && exec chroot {root}"
    script = f"{enter} bash -c 'cd /autograder && {command}'"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]


@every_assignment
def test_setup_and_run_autograder_work_in_a_clean_system(bundles, clean_root, assignment):
    top = clean_root / "autograder"
    shutil.rmtree(top, ignore_errors=True)
    shutil.unpack_archive(bundles[assignment.name], top / "source")
    shutil.copy(top / "source" / "run_autograder", top)
    (top / "run_autograder").chmod(0o755)
    inside(clean_root, "bash source/setup.sh")
    (top / "submission").mkdir()
    (top / "submission" / assignment.notebook.name).write_bytes(bytes(solved(assignment)))
    for landlock in ("off", "on"):
        inside(clean_root, "./run_autograder", LABGRADE_LANDLOCK=landlock)
        assert Results(json.loads((top / "results" / "results.json").read_bytes())).score == 100
