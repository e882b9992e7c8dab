"""What `get_ipython()` gives in a worker: the few magics that can define something."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from labgrade.sandbox.guest.student_code import swapped


class Shell:
    """Carries out `%run`, `%cd`, `%env` and `%%writefile`. Other magics and `!` do nothing."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace

    def run_line_magic(self, name: str, line: str) -> None:
        """Carry out `%name line`."""
        options, words = _split(line)
        if name == "run" and words:
            self._run(words[0].removesuffix(".py") + ".py", options)
        elif name == "cd" and words and not os.path.isabs(words[0]):
            with suppress(OSError):
                os.chdir(words[0])
        elif name == "env" and words:
            variable, _, value = " ".join(words).replace("=", " ", 1).partition(" ")
            if value:
                os.environ[variable] = value

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        """Carry out `%%name line` on the rest of a cell."""
        options, words = _split(line)
        if name in ("writefile", "file") and words:
            mode = "a" if {"-a", "--append"} & options else "w"
            Path(words[0]).parent.mkdir(parents=True, exist_ok=True)  # `!mkdir` did nothing
            with open(words[0], mode, encoding="utf-8") as file:
                file.write(body.removesuffix("\n") + "\n")

    def run_cell(self, source: str, *arguments: object, **keywords: object) -> None:
        """Run plain Python in the notebook's namespace."""
        exec(source, self.user_ns)

    def push(self, variables: dict[str, Any]) -> None:
        """Add variables to the notebook's namespace."""
        self.user_ns.update(variables)

    def getoutput(self, command: str) -> list[str]:
        """Return what `!command` printed, which is nothing."""
        return []

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments, **keywords: None

    def _run(self, script: str, options: set[str]) -> None:
        path = os.path.abspath(script)
        code = compile(decode_source(Path(path).read_bytes()), path, "exec")
        name = Path(path).stem if "-n" in options else "__main__"
        namespace = {"__name__": name, "__file__": path}
        if "-i" in options:
            namespace = self.user_ns
        search_path = [os.path.dirname(path), *sys.path]
        try:
            with swapped(vars(sys), "path", search_path), suppress(SystemExit):
                exec(code, namespace)
        finally:
            defined = {key: value for key, value in namespace.items() if not key.startswith("__")}
            self.user_ns.update(defined)


def _split(line: str) -> tuple[set[str], list[str]]:
    words = [word.strip("'\"") for word in line.split()]
    options = {word for word in words if word.startswith("-")}
    return options, [word for word in words if word not in options]
