"""The student's own .py files: those handed in, and those that `%%writefile` cells write."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import PurePosixPath

from labgrade.submission.parsing import statements_of
from labgrade.submission.statements import Statement

_FILE_NAME = re.compile(r"(?<![^\s'\"])(?:\./)?((?:\w+/)*\w+\.py)\b")


class Modules:
    """`files` maps each path, relative to the notebook, to its source."""

    def __init__(self, uploaded: Mapping[str, str], statements: Iterable[Statement]) -> None:
        self.files, self.written = dict(uploaded), set[str]()
        for statement in statements:
            magic = statement.magic
            if magic and magic.name in ("writefile", "file") and magic.body is not None:
                appends = not {"-a", "--append"}.isdisjoint(magic.arguments.split())
                for path in _FILE_NAME.findall(magic.arguments):
                    before = self.files.get(path, "") + "\n" if appends else ""
                    self.files[path] = before + magic.body
                    self.written.add(path)

    def mention(self, name: str) -> bool:
        """Whether any of the files has the name in it."""
        return any(name in source for source in self.files.values())

    def paths_of(self, module: str) -> list[str]:
        """Return the files that importing a module by its dotted name may load."""
        return [path for part in module.split(".") for path in self._paths_by_name.get(part, [])]

    def names_bound_by(self, statement: Statement) -> set[str]:
        """Return the names that `from file import *` or `%run file.py` takes from a file."""
        paths = []
        if statement.imports_everything:
            paths = self.paths_of(statement.module)
        elif statement.magic and statement.magic.name == "run":
            for word in re.findall(r"\w+", statement.magic.arguments):
                paths += self.paths_of(word)
        statements = [each for path in paths for each in statements_of(self.files[path])]
        return {name for each in statements for name in each.binds}

    def binds_unknown_names(self, statement: Statement) -> bool:
        """Whether it is `from library import *`."""
        return statement.imports_everything and not self.paths_of(statement.module)

    def names_used(self, roots: Iterable[str], statements: Collection[Statement]) -> set[str]:
        """Return the words in the files' definitions that `roots` and `statements` lead to."""
        words = {word for each in statements for word in each.words}
        if words.isdisjoint(self._paths_by_name):
            return set()
        used, waiting = set[str](), [*roots, *words]
        followed = set()
        while waiting:
            for definition in self._definitions.get(waiting.pop(), []):
                if definition not in followed:
                    followed.add(definition)
                    used |= definition.words
                    waiting.extend(definition.words)
        return used

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in map(PurePosixPath, self.files):
            name = path.parent.name if path.stem == "__init__" else path.stem
            paths[name].append(str(path))
        return paths

    @cached_property
    def _definitions(self) -> dict[str, list[Statement]]:
        definitions = defaultdict(list)
        for source in self.files.values():
            for statement in statements_of(source):
                for name in statement.binds:
                    definitions[name].append(statement)
        return definitions
