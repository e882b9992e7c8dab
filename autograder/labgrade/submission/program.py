"""Decide which of a notebook's statements an exercise needs. Nothing is run here.

The yardstick: a notebook that runs cleanly from top to bottom, and does not clobber its answers,
gets the grade that the objects it leaves behind would get.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from labgrade.model.manifest import Manifest
from labgrade.model.notebook import Cell
from labgrade.submission.statements import Statement, filename_of, statements_of

_ONLY_RAISES = re.compile(r"def [^\n]*\n    raise NotImplementedError(\([^\n]*\))?")
_WRITES_MODULE = re.compile(r"\s*%%(?:writefile|file) +(\w+\.py) *\n")


@dataclass(frozen=True)
class Plan:
    """The statements to run, in order."""

    statements: tuple[Statement, ...] = ()
    optional: frozenset[Statement] = (
        frozenset()
    )  # run only in case they matter, under a short limit
    protected: frozenset[str] = frozenset()  # names that a scratch line may not take over
    helpers: tuple[tuple[str, str], ...] = ()


class Program:
    def __init__(
        self, cells: Sequence[Cell], manifest: Manifest, helpers: Mapping[str, str] | None = None
    ) -> None:
        code = [cell for cell in cells if cell.kind == "code"]
        self._manifest, self.exercises = manifest, manifest.names
        self.cells = {filename_of(cell.source): cell for cell in code}
        self.helpers = dict(helpers or {})
        for cell in code:
            if match := _WRITES_MODULE.match(cell.source):
                self.helpers[match[1]] = cell.source[match.end() :]

        self._released = _statements(manifest.cells)
        self._given = {statement.text for statement in self._released}
        own = [self._with_helper_names(statement) for statement in _statements(code)]
        self._statements = self._deleted_but_given(own) + own
        self._binders: dict[str, list[Statement]] = defaultdict(list)
        self._changers: dict[str, list[Statement]] = defaultdict(list)
        for statement in self._statements:
            for name in statement.binds:
                self._binders[name].append(statement)
            for name in statement.alters:
                self._changers[name].append(statement)

    def defines(self, name: str) -> bool:
        return bool(self._binders[name])

    def started(self, name: str) -> bool:
        touching = self._binders[name] + self._changers[name]
        return any(self._is_added(each) and not self._is_stub(each) for each in touching)

    def definitions(self, name: str) -> list[Statement]:
        """The imports and real definitions that give a name its meaning. The last one wins."""
        binders = self._binders[name]
        real = [each for each in binders if self._is_definition(each) and not self._is_stub(each)]
        imports = [each for each in binders if each.kind == "import"]
        if not real or not imports:
            return real or imports
        imported_later = binders.index(imports[-1]) > binders.index(real[-1])
        return imports if imported_later and name not in self.exercises else imports + real

    def sources(self, name: str) -> list[Statement]:
        """Every statement that a name's value may depend on directly."""
        definitions = self.definitions(name)
        if definitions and all(each.kind == "import" for each in definitions):
            return definitions
        return (definitions or self._binders[name]) + self._changers[name]

    def reach(self, roots: Iterable[str], stop: Collection[str] = ()) -> set[str]:
        """The names that `roots` read, directly or not, without looking into those in `stop`."""
        seen, queue = set(), list(roots)
        while queue:
            if (name := queue.pop()) not in seen:
                seen.add(name)
                if name not in stop:
                    queue.extend(read for each in self.sources(name) for read in each.reads)
        return seen

    def plan(self, roots: Iterable[str], supplied: Collection[str] = ()) -> Plan:
        """Plan to define `roots`, taking the `supplied` names as already defined."""
        names = self.reach(roots, supplied).difference(supplied)
        needed = {each for name in names for each in self.sources(name)}
        needed.update(each for each in self._statements if each.imports_everything)
        optional: set[Statement] = set()
        unsettled = {name for name in names if not self._is_settled(name)}
        if unsettled:
            # No analysis tells fill(TABLE) from train(model), so run what the student added.
            added = [each for each in self._statements if self._has_effects(each)]
            needed.update(each for each in added if each.reads & unsettled)
            reads = [read for each in added for read in each.reads]
            names |= self.reach(reads, supplied).difference(supplied)
            optional = {*added, *(each for name in names for each in self.sources(name))} - needed
        chosen = [each for each in self._statements if each in needed or each in optional]
        chosen.sort(key=lambda each: (each.kind != "import", not self._is_stub(each)))
        modules = {re.split(r"[/.]", path)[0] for path in self.helpers}
        uses_helpers = modules and any(each.modules & modules for each in chosen)
        return Plan(
            statements=tuple(self._as_run(each) for each in chosen),
            optional=frozenset(each for each in optional if each.kind == "other"),
            protected=frozenset([*supplied, *filter(self.definitions, names)]),
            helpers=tuple(self.helpers.items()) if uses_helpers else (),
        )

    def settled_names(self) -> list[str]:
        """The names that can be defined without running anything else."""
        return [
            name for name in list(self._binders) if all(map(self._is_settled, self.reach([name])))
        ]

    def helper(self, module: str) -> Program:
        """A .py file that was handed in with the notebook."""
        path = f"{module}.py"
        return Program([Cell("code", self.helpers[path], path)], self._manifest, self.helpers)

    def parameters(self, name: str) -> list[str]:
        """The parameters of a function as it was released."""
        for statement in self._released:
            if isinstance(statement.node, ast.FunctionDef) and statement.node.name == name:
                return [argument.arg for argument in statement.node.args.args]
        return []

    def locate(self, filename: str, line: int, function: str = "") -> str:
        """Point at a line of the student's, and quote it."""
        cell = self.cells.get(filename) or Cell("code", self.helpers.get(filename, ""), filename)
        lines = cell.source.split("\n")
        quoted = f"\n    {lines[line - 1].strip()[:200]}" if 0 < line <= len(lines) else ""
        inside = f", in {function}" if function.isidentifier() else ""
        return f"{cell.place(line)}{inside}:{quoted}"

    def _is_added(self, statement: Statement) -> bool:
        return bool(statement.problem) or statement.text not in self._given

    def _is_stub(self, statement: Statement) -> bool:
        if statement.kind != "definition" or statement.binds.isdisjoint(self.exercises):
            return False
        return not self._is_added(statement) or bool(_ONLY_RAISES.fullmatch(statement.text))

    def _is_definition(self, statement: Statement) -> bool:
        match statement.node:
            case ast.Assign([ast.Name()], ast.Name(other)):  # patchify = second_attempt
                return any(each.kind == "definition" for each in self._binders[other])
        return statement.kind == "definition"

    def _as_run(self, statement: Statement) -> Statement:
        is_alias = statement.kind == "other" and self._is_definition(statement)
        return replace(statement, kind="definition") if is_alias else statement

    def _is_settled(self, name: str) -> bool:
        """Whether its sources alone fix its value, whatever else the notebook does."""
        return all(
            name not in each.alters and (each.kind != "other" or self._is_definition(each))
            for each in self.sources(name)
        )

    def _has_effects(self, statement: Statement) -> bool:
        if statement.kind == "other":
            return self._is_added(statement) and not self._is_definition(statement)
        decorated = getattr(statement.node, "decorator_list", None)  # it may register itself
        return (
            bool(decorated)
            and self._is_added(statement)
            and statement.binds.isdisjoint(self.exercises)
        )

    def _with_helper_names(self, statement: Statement) -> Statement:
        if not statement.imports_everything:
            return statement
        sources = [self.helpers.get(f"{module}.py", "") for module in statement.modules]
        names = [
            name for source in sources for each in statements_of(source) for name in each.binds
        ]
        return replace(statement, names=tuple(names))

    def _deleted_but_given(self, own: Sequence[Statement]) -> list[Statement]:
        """Put back given imports, helpers and constants that the student's copy has lost."""
        defined = {name for each in own if each.kind != "other" for name in each.binds}
        bound = {name for each in own for name in each.binds}
        return [
            each
            for each in self._released
            if each.binds.isdisjoint(self.exercises)
            and each.binds - (defined if each.kind == "import" else bound)
        ]


def _statements(cells: Iterable[Cell]) -> list[Statement]:
    code = [cell for cell in cells if cell.kind == "code"]
    return [statement for cell in code for statement in statements_of(cell.source)]
