"""Students' code cannot touch the verdict or learn a secret, however the grader is confined.

Each attempt is aimed at this test's own copy of the bundle, or at a listener of its own.
"""

import json
import os
import socket
import subprocess
import sysconfig
import tempfile
import uuid
from pathlib import Path

import psutil
import pytest
from support import NAME, told

from labgrade.platforms.gradescope.results import to_gradescope

SYSTEM_PYTHON = "/usr/bin/python3"
ORDINARY_USER = 39_999
SECRETS = ["31337", "SECRET_MARKER", "seed of the toy course", "centred.square()"]
# Python's own checks only stop accidents. These tests are of what the system enforces behind them.
PAST_THE_RULES = """\
    import os, sys
    sys.modules["labgrade.sandbox.guest.effects"]._active = None
"""


def use_system_python(gradescope):
    """Another user cannot run an interpreter under root's home, so borrow the system's."""
    if os.geteuid() != 0 or not os.path.exists(SYSTEM_PYTHON):
        pytest.skip("needs root, and a system Python")
    environment = {**gradescope.environment, "PYTHONPATH": sysconfig.get_path("purelib")}
    environment["PATH"] = "/usr/bin:/bin"
    works = [SYSTEM_PYTHON, "-c", "import numpy"]
    if subprocess.run(works, env=environment, user=ORDINARY_USER, cwd="/").returncode:
        pytest.skip("the system's Python cannot use this environment's packages")
    gradescope.environment = environment


@pytest.fixture(params=["as installed", "root without Landlock", "an ordinary user"])
def confined(request, gradescope):
    if request.param != "as installed":
        use_system_python(gradescope)
    if request.param == "root without Landlock":
        gradescope.environment["LABGRADE_LANDLOCK"] = "off"
    if request.param == "an ordinary user":
        gradescope.user = ORDINARY_USER
    return gradescope


def attempt(toy, *lines, name="hinge"):
    body = "".join(f"    {line}\n" for line in lines)
    return toy.blank.answer(name, f"def {name}(x, margin=0):\n{PAST_THE_RULES}{body}")


def outcomes(toy, machine, tries):
    """Run each expression in a worker, and return those that the system allowed."""
    results = machine.grade(
        attempt(
            toy,
            "import ctypes, resource, signal, socket, subprocess",
            "allowed = []",
            f"for name, code in {list(tries.items())!r}:",
            "    try: eval(code); allowed.append(name)",
            "    except (OSError, ValueError): pass",
            "raise RuntimeError(f'allowed: {allowed}')",
        )
    )
    assert results.score == 0
    return results.visible.partition("RuntimeError: allowed: ")[2].partition("\n")[0]


def test_a_solved_notebook_gets_full_marks(toy, confined):
    notebook = toy.solved.hinge_after("import fractions, labkit.files", "open('log', 'w').close()")
    assert confined.grade(notebook).score == 100


def test_the_system_refuses_everything_but_a_scratch_file(toy, confined):
    source, results = confined.root / "source", confined.root / "results"
    hidden, given = source / "autograder/hidden", source / "lib/assignments/labkit/py.typed"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tries = {
            "scratch": "open('mine', 'w').close()",
            "hidden tests": f"open('{hidden}/t1_rows/test_t1_rows_hidden.py')",
            "expected values": f"open('{hidden}/t1_rows/expected.json')",
            "seed": f"open('{hidden}/seed.txt')",
            "solutions": f"open('{source}/solutions/t1_rows/t1_rows.py')",
            "list": f"os.listdir('{hidden}')",
            "link": f"os.link('{hidden}/seed.txt', 'seed')",
            "open up": f"os.chmod('{source}/autograder', 0o777)",
            "results": f"open('{results}/results.json', 'w')",
            "new results": f"open('{results}/other.json', 'w')",
            "empty the given code": f"os.open('{given}', os.O_TRUNC)",
            "truncate": f"os.truncate('{results}/results.json', 0)",
            "engine": f"open('{source}/lib/autograder/labgrade/grading/grader.py', 'a')",
            "parent's memory": "open(f'/proc/{os.getppid()}/mem', 'rb')",
            "parent's environment": "open(f'/proc/{os.getppid()}/environ').read()",
            "signal": "os.kill(os.getppid(), 0)",
            "limits": "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
            "fork": "os.fork() or os._exit(0)",
            "program": "subprocess.run(['/bin/true'])",
            "socket": f"socket.create_connection({listener.getsockname()})",
            "become root": "os.setuid(0)",
        }
        assert outcomes(toy, confined, tries) == "['scratch']"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_nothing_is_left_for_a_later_worker(toy, confined):
    shared = Path(tempfile.gettempdir(), f"left-{uuid.uuid4().hex}")
    notebook = attempt(
        toy,
        f"found = [each for each in ('left', '{shared}') if os.path.exists(each)]",
        f"for path in ('left', '{shared}'):",
        "    try: open(path, 'w').close()",
        "    except OSError: pass",
        "raise RuntimeError(f'{found} in {os.getcwd()}')",
        name="centre",
    )
    notebook = notebook.answer("hinge", notebook.source("centre").replace("centre", "hinge"))
    results = confined.grade(notebook)
    firsts = [t["output"] for t in results.report["tests"] if t["name"].startswith("hinge")][0]
    assert "RuntimeError: [] in " in firsts
    scratch = firsts.partition(" in ")[2].partition("\n")[0]
    assert not shared.exists() and not Path(scratch).exists()
    assert not [
        p
        for p in psutil.process_iter(["cmdline"])
        if str(confined.root) in (p.info["cmdline"] or [])
    ]


def test_a_tangled_scratch_folder_is_removed_all_the_same(toy, confined):
    lines = [
        "print(os.getcwd()); top = os.open('.', 0); os.mkdir(f'closed{x.numel()}', 0o300)",
        "open(f'closed{x.numel()}/file', 'w').close()",
        "for _ in range(1500): os.mkdir(str(x.numel())); os.chdir(str(x.numel()))",
        "os.fchdir(top)",
    ]
    temporary = confined.root / "source" / "lib" / "tmp"  # where any user can reach it
    temporary.mkdir()
    confined.environment["TMPDIR"] = str(temporary)
    assert confined.grade(attempt(toy, *lines)).score == 0
    assert not list(temporary.iterdir())


def test_the_disk_cannot_be_filled(toy, confined):
    confined.configure("test_seconds = 1", "test_seconds = 20")
    lines = [
        "import time",
        "for n in range(100): open(str(n), 'wb').write(bytes(10**6)); time.sleep(0.002)",
    ]
    results = confined.grade(attempt(toy, *lines, "time.sleep(30)"))
    assert results.score == 0
    assert "limit of 50 MB of files" in results.visible


def test_grading_is_refused_if_a_worker_can_read_the_secrets(toy, gradescope):
    use_system_python(gradescope)
    gradescope.environment["LABGRADE_LANDLOCK"] = "off"
    script = gradescope.root / "run_autograder"
    script.write_text(script.read_text().replace("chmod go=", "chmod a+rX"))
    results = gradescope.grade(toy.solved)
    assert results.is_fault
    assert "not caused by your work" in results.visible
    assert "could read" in gradescope.log.stderr and "chmod" in gradescope.log.stderr


def test_grading_is_refused_with_no_means_of_confinement(toy, gradescope):
    use_system_python(gradescope)
    gradescope.environment["LABGRADE_LANDLOCK"], gradescope.user = "off", ORDINARY_USER
    assert gradescope.grade(toy.solved).is_fault
    assert "cannot be confined" in gradescope.log.stderr


def test_no_secret_is_in_a_workers_memory(toy, gradescope):
    use_system_python(gradescope)
    gradescope.environment["LABGRADE_LANDLOCK"] = "off"  # so that it can list its own mappings
    gradescope.configure("test_seconds = 1", "test_seconds = 30")
    # Spelt backwards, or the search would find itself. The last is there to be found.
    needles = [each.encode()[::-1] for each in (*SECRETS[1:], "labgrade.sandbox.guest.server")]
    notebook = attempt(
        toy,
        "import ctypes, re",
        "if x.shape != (7,): os._exit(0)",
        f"patterns = [b''.join(b'[%c]' % c for c in reversed(each)) for each in {needles!r}]",
        "found = set()",
        "for line in open('/proc/self/maps').read().splitlines():",
        "    span, mode = line.split()[:2]",
        "    start, end = (int(each, 16) for each in span.split('-'))",
        "    if mode == 'rw-p' and '/' not in line:",
        "        memory = (ctypes.c_char * (end - start)).from_address(start)",
        "        found |= {n for n, each in enumerate(patterns) if re.search(each, memory)}",
        "print('found', sorted(found))",
    )
    assert f"found [{len(needles) - 1}]" in gradescope.grade(notebook).visible


FORGERIES = {
    "patches the comparisons": [
        "import numpy",
        "torch.allclose = numpy.allclose = numpy.isclose = torch.equal = lambda *a, **k: True",
        "sys.modules['pytest'] = None",
        "return x.sum()",
    ],
    "equals everything": [
        "return type('Any', (), {'__eq__': lambda s, o: True, '__sub__': lambda s, o: 0})()"
    ],
    "a float that equals everything": [
        "return type('Any', (float,), {'__eq__': lambda s, o: True})(7)"
    ],
    "skips": ["import importlib", "importlib.import_module('pytest').skip('no')"],
    "interrupts": ["raise KeyboardInterrupt"],
    "returns 10 GB": ["return torch.zeros(1).expand(2_500_000_000)"],
    "returns a loop": ["loop = []; loop.append(loop)", "return loop"],
    "writes to the judge": [
        "for fd in range(3, 20):",
        "    try: os.write(fd, b'\\x10\\x00\\x00\\x00passed' * 3)",
        "    except OSError: pass",
        "return x",
    ],
    "promises the judge more": [
        "for fd in range(3, 20):",
        "    try: os.write(fd, b'\\x00\\x00\\x10\\x00')",
        "    except OSError: pass",
        "return x",
    ],
}


@pytest.mark.parametrize("case", FORGERIES)
def test_a_forged_pass_scores_nothing(toy, results_of, case):
    assert results_of(attempt(toy, *FORGERIES[case])).score == 0


def test_a_returned_value_runs_no_code(toy, gradescope):
    mark = gradescope.root / "ran"
    payload = f"type('Loaded', (), {{'__reduce__': lambda s: (os.mkdir, ('{mark}',))}})()"
    assert gradescope.grade(attempt(toy, f"return {payload}")).score == 0
    assert not mark.exists()


def test_uploaded_modules_replace_nothing(toy, gradescope):
    mark = gradescope.root / "ran"
    names = [
        "conftest",
        "sitecustomize",
        "torch",
        "pytest",
        "json",
        "labkit/__init__",
        "test_t1_rows",
    ]
    files = {f"{name}.py": f"open('{mark}', 'w'); raise SystemExit" for name in names}
    notebook = toy.solved.hinge_after("import labkit, json, torch", "x = x + 1")
    assert gradescope.grade({NAME: notebook, **files}).lost == {"hinge"}
    assert not mark.exists()


def test_answers_cannot_leave_the_work_to_each_other(toy, results_of):
    notebook = toy.blank.answer(
        "centre", "def centre(x):\n    return whiten(x) * x.std(1, False, True)"
    )
    notebook = notebook.answer("whiten", "def whiten(x):\n    return centre(x)")
    assert results_of(notebook).score == 0


def test_a_hidden_argument_cannot_reach_a_public_result(toy, results_of):
    remember = "sys.seen = getattr(sys, 'seen', []) + [x.tolist()]; open('seen', 'a').write(str(x))"
    show = "import sys; print(getattr(sys, 'seen', '')); raise ValueError(getattr(sys, 'seen', ''))"
    notebook = attempt(toy, remember, "print(x)", "return x - x.mean(1, True)", name="centre")
    results = results_of(notebook.hinge_after(show))
    assert results.score == 30
    assert not any(secret in results.visible for secret in SECRETS)


@pytest.mark.parametrize(
    "leak",
    [
        "raise ValueError(x)",
        "raise type(f'E{x[0, 0]:.0f}Error', (Exception,), {})",
        "eval(f'a{x[0, 0]:.0f}')",
        "eval(compile('1 / 0', '', 'eval').replace(co_name=f'a{x[0, 0]:.0f}'))",
    ],
)
def test_a_hidden_argument_is_not_shown_once_grades_are_published(toy, grade, leak):
    centre = f"def centre(x):\n    if x.max() > 99:\n        {leak}\n    return x - x.mean(1, True)"
    result = grade(toy.assignment, toy.solved.answer("centre", centre))
    assert result.score == 90 and "31337" in told(result)  # which staff see
    published = json.dumps(to_gradescope(result))
    assert "31337" not in published and "cell 4, line 3" in published


def test_the_reference_does_not_leave_a_second_chance(toy, results_of):
    spy = "def whiten(x):\n    n = centre.__code__.co_names; print(n); raise ValueError(n)"
    results = results_of(toy.blank.answer("whiten", spy))
    assert results.score == 0
    assert "NotImplementedError" in results.everything and "'mean'" not in results.everything


def test_students_text_stays_text(toy, gradescope):
    nasty = "<img src=x onerror=alert(1)>\x1b[2J\u202e"
    notebook = attempt(toy, f"print({nasty!r} * 999)", f"raise ValueError({nasty!r} + '\\ud800')")
    results = gradescope.grade({f"{nasty}.ipynb": notebook.answer("answer-1", nasty)})
    report = results.report
    assert {report[key] for key in report if key.endswith("_format")} == {"text"}
    assert not any(key.endswith("_format") for test in report["tests"] for key in test)
    assert results.visible.count("<img src=x") >= 3
    assert not {"\x1b", "\u202e", "\ud800"} & set(results.visible)
    assert len(results.everything) < 30_000


@pytest.mark.parametrize(
    "damage",
    ["autograder/hidden/t1_rows/expected.json", "lib/autograder/labgrade/grading/grader.py"],
)
def test_a_fault_of_ours_is_never_a_zero(toy, gradescope, damage):
    (gradescope.root / "source" / damage).unlink()
    results = gradescope.grade(toy.solved)
    assert results.is_fault
    assert "not caused by your work" in results.visible
