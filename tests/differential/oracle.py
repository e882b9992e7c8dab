"""Runs notebooks in IPython, and says which of the answers left behind are right.

Run as a program, this loads IPython once and forks a disposable process for each notebook.
An answer is right if a call of it returns what the reference's does. One call is enough, since
every answer is the reference's code, or a known wrong edit of it, behind some habits.
"""

import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import Mock

from differential.generator import Notebook
from differential.labs import ROOT, Lab, load_lab

CPU_SECONDS = 2  # after which a cell is interrupted
CLOCK_SECONDS = 10  # the same, for a cell that sleeps
_PRELOADED = ("matplotlib.pyplot", "pandas", "scipy.special", "tqdm.notebook")


@dataclass(frozen=True)
class Verdict:
    """What IPython left of one exercise."""

    state: str  # "right", "wrong" if it returns other values, or "broken" if it raises
    note: str = ""


def run_in_ipython(notebooks: list[Notebook]) -> list[dict[str, Verdict]]:
    """Return a verdict on each exercise of each notebook. All must be of one lab."""
    with tempfile.TemporaryDirectory(prefix="oracle-") as scratch:
        jobs = []
        for number, notebook in enumerate(notebooks):
            folder = Path(scratch, str(number))
            notebook.save(folder)
            jobs.append([str(folder), [cell.source for cell in notebook.cells if cell.runs]])
        settings = {
            "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.getenv("PYTHONPATH", "")]),
            "IPYTHONDIR": scratch,
            "MPLBACKEND": "agg",
            "OMP_NUM_THREADS": "1",  # a fork hangs once the parent has worked in parallel
        }
        subprocess.run(
            [sys.executable, "-m", "differential.oracle", notebooks[0].lab.name],
            input=json.dumps(jobs).encode(),
            env={**os.environ, **settings},
            cwd=scratch,
            check=True,
        )
        verdicts = []
        for notebook, (folder, _) in zip(notebooks, jobs, strict=True):
            path = Path(f"{folder}.json")
            assert path.exists(), f"IPython did not survive the notebook of seed {notebook.seed}."
            found = json.loads(path.read_bytes())
            verdicts.append({name: Verdict(*verdict) for name, verdict in found.items()})
        return verdicts


class _Kernel:
    """An IPython shell that is ready for one notebook."""

    def __init__(self, lab: Lab) -> None:
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        import labgrade
        import labkit.plots

        # `check` does nothing and is never ready, so the experiments do not run.
        labgrade.checker = Mock(
            return_value=Mock(return_value=None, **{"ready.return_value": False})
        )
        labkit.plots.show_reference = Mock(return_value=None)
        for module in _PRELOADED:
            if importlib.util.find_spec(module.partition(".")[0]):
                importlib.import_module(module)

        self.lab = lab
        self.reference: dict = {}
        sources = ["".join(cell["source"]) for cell in lab.document["cells"]]
        constants = [source for source in sources if source.startswith("CLASSIC")]
        for source in [lab.imports, *constants, *(each.right for each in lab.exercises.values())]:
            exec(source, self.reference)
        self.expected = {name: self._call(name, self.reference[name]) for name in lab.exercises}

        config = Config(HistoryManager=Config(enabled=False))
        self.shell = InteractiveShell.instance(config=config, xmode="Minimal", display_page=True)
        self.shell.enable_gui = Mock()  # a front end's job, which `%matplotlib` asks for

    def run(self, folder: str, cells: list[str]) -> None:
        """Run every cell in `folder`, and interrupt those that hang."""
        os.chdir(folder)
        sys.path.insert(0, "")
        sys.dont_write_bytecode = True
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for cell in cells:
            importlib.invalidate_caches()  # no person is quick enough to meet a stale listing
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            signal.alarm(CLOCK_SECONDS)
            with suppress(KeyboardInterrupt, RecursionError):  # both escape while a cell is read
                self.shell.run_cell(cell, store_history=True)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(6 * CLOCK_SECONDS)  # for the calls of the answers

    def verdicts(self, folder: str) -> dict[str, tuple[str, str]]:
        """Judge each answer. The reference replaces a bad one, as a mistake is paid for once."""
        namespaces = [self.shell.user_ns]
        for module in list(sys.modules.values()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(folder):
                namespaces.append(vars(module))
        verdicts, replaced = {}, []
        for name in self.lab.exercises:
            try:
                results = [self._call(name, self.shell.user_ns[name]) for _ in range(2)]
            except Exception as error:
                verdicts[name] = ("broken", repr(error))
            else:
                if results == [self.expected[name]] * 2:
                    note = f"with the reference's {', '.join(replaced)}" if replaced else ""
                    verdicts[name] = ("right", note)
                    continue
                verdicts[name] = ("wrong", "")
            replaced.append(name)
            for namespace in namespaces:
                namespace[name] = self.reference[name]
        return verdicts

    def _call(self, name: str, answer: object) -> object:
        """Call an answer among the reference's other names, and return the result as lists."""
        if "torch" in self.reference:
            self.reference["torch"].manual_seed(0)
        return _plain(eval(self.lab.exercises[name].call, {**self.reference, name: answer}))


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def _serve(lab: Lab, jobs: list[tuple[str, list[str]]]) -> None:
    kernel = _Kernel(lab)
    for folder, cells in jobs:
        child = os.fork()
        if child:
            os.waitpid(child, 0)
            continue
        try:
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):
                os.dup2(nowhere, stream)
            kernel.run(folder, cells)
            verdicts = kernel.verdicts(os.path.realpath(folder))
            Path(f"{folder}.json").write_text(json.dumps(verdicts))
        finally:
            os._exit(0)


if __name__ == "__main__":
    _serve(load_lab(sys.argv[1]), json.load(sys.stdin))
