"""Plan which of a notebook's statements to run. Nothing is run here.

There are two plans, and both keep the notebook's order. The short plan holds what an exercise
visibly depends on. The whole plan holds everything that the student added, and is tried when an
exercise fails on the short one, so a dependency that no reading can see costs nothing.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from labgrade.model.manifest import Manifest
from labgrade.model.notebook import Cell
from labgrade.submission.given import Given
from labgrade.submission.modules import Modules
from labgrade.submission.parsing import filename_of, statements_of
from labgrade.submission.statements import Statement

_WAYS_TO_REACH_ANY_NAME = {"globals", "vars", "locals", "eval", "exec"}


@dataclass(frozen=True)
class Plan:
    """The statements to run, in order, and how to treat them."""

    statements: tuple[Statement, ...] = ()
    stubs: frozenset[Statement] = frozenset()
    scratch: frozenset[Statement] = frozenset()  # no answer visibly depends on these
    attributes_used: frozenset[tuple[str, str]] = frozenset()  # of globals, by the answers
    helpers: tuple[tuple[str, str], ...] = ()  # the path and source of each .py file
    made_by_experiments: frozenset[str] = frozenset()  # names that the student's kernel has too
    is_whole: bool = False


class Program:
    """A notebook's code, with the helper files that came with it."""

    def __init__(
        self, cells: Sequence[Cell], manifest: Manifest, helpers: Mapping[str, str] | None = None
    ) -> None:
        code = [cell for cell in cells if cell.kind == "code"]
        own = [statement for cell in code for statement in statements_of(cell.source)]
        self.manifest, self.given = manifest, Given(manifest)
        self.cells = {filename_of(cell.source): cell for cell in code}
        self.modules = Modules(helpers or {}, own)
        self._experiments = [each.node for each in own if each.kind == "experiment"]
        own = [each for each in own if each.kind != "experiment"]
        self.statements = [*self._deleted_but_given(own), *own]
        self._added = {each for each in self.statements if self.is_added(each)}
        self._binders: dict[str, list[Statement]] = defaultdict(list)
        self._changers: dict[str, list[Statement]] = defaultdict(list)
        self._callers: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            self._index(statement)

    def binders(self, name: str) -> list[Statement]:
        """Return the statements that bind a name, in order, stubs included."""
        return self._binders[name]

    def definitions(self, name: str) -> list[Statement]:
        """Return each `def` or `class` of a name, in order, leaving out stubs."""
        binders = self._binders[name]
        return [
            each for each in binders if each.kind == "definition" and not self.given.is_stub(each)
        ]

    def changers(self, name: str) -> list[Statement]:
        """Return the statements that visibly change a name's value. A library has none."""
        kinds = {statement.kind for statement in self._binders[name]}
        if kinds == {"import"} and name not in self.manifest.answers:
            return []  # or `torch.save(model)` would make every answer depend on `model`
        return self._changers[name]

    def defines(self, name: str) -> bool:
        """Whether any statement visibly binds the name."""
        return bool(self._binders[name])

    def started(self, exercise: str) -> bool:
        """Whether the student has visibly worked on an exercise."""
        return any(map(self.has_written, self.manifest.answers_of(exercise)))

    def has_written(self, name: str) -> bool:
        """Whether a statement of the student's own visibly binds or changes a global."""
        return not self._added.isdisjoint(self._binders[name] + self._changers[name])

    def is_worth_running(self, exercise: str, *, whole: bool) -> bool:
        """Whether the short plan, or the whole plan after it, could make an exercise pass."""
        if not whole:
            return self.started(exercise)
        if self.started(exercise):
            return bool(self.modules.files or self._extras) or any(
                map(_computes_names, self._added)
            )
        return any(map(self.mentions, self.manifest.answers_of(exercise)))

    def mentions(self, answer: str) -> bool:
        """Whether anything that the student added could define an answer out of sight."""
        if self.modules.mention(answer):
            return True
        return any(answer in each.words or _computes_names(each) for each in self._extras)

    def names_used(self, roots: Collection[str], stop: Collection[str] = ()) -> set[str]:
        """Return the names that `roots` use, directly or not, in helper files too."""
        statements, names = self._dependencies(roots, stop)
        return names | self.modules.names_used(roots, statements)

    def exercises_used(self, roots: Collection[str], stop: Collection[str] = ()) -> list[str]:
        """Return the exercises with an answer among `names_used`, in the notebook's order."""
        used = self.names_used(roots, stop)
        return [each.name for each in self.manifest.exercises if used.intersection(each.answers)]

    @cached_property
    def made_by_experiments(self) -> frozenset[str]:
        """The names that the student's kernel has from its experiments, and the grader lacks."""
        names = set()
        for node in (node for experiment in self._experiments for node in ast.walk(experiment)):
            match node:
                case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
                    names.add(name)
        return frozenset(names)

    def may_call(self, name: str) -> bool:
        """Whether any function that the student added mentions a name. Any answer may call that."""
        functions = [each for each in self._extras if each.words & {"def", "lambda"}]
        return self.modules.mention(name) or any(name in each.words for each in functions)

    def short_plan(self, roots: Collection[str], from_reference: Collection[str] = ()) -> Plan:
        """Plan to define `roots`, taking the `from_reference` names as already defined."""
        needed, names = self._dependencies(roots, from_reference)
        statements = [each for each in self.statements if each in needed]
        # What `def` or `class` made is presumed to be wanted, even if it is only passed on.
        defined = [name for name in names if self._last_definition(name)]
        return Plan(
            statements=(*_late_imports(statements), *statements),
            stubs=frozenset(filter(self.given.is_stub, needed)),
            attributes_used=self._attributes_used(names, called=[*roots, *defined]),
            helpers=tuple(self.modules.files.items()),
        )

    @cached_property
    def whole_plan(self) -> Plan:
        """Everything that the student added, with the given statements that it uses."""
        roots = [name for each in self.manifest.exercises for name in each.roots]
        needed, names = self._dependencies(roots)
        variables = {name for each in needed if each.kind == "other" for name in each.binds}
        active = [each for each in self._added if not _is_plain_function(each)]
        used = {name for each in active for name in each.reads}
        used.update(word for each in self._added if _computes_names(each) for word in each.words)
        chosen = needed | self._added | self._dependencies(used)[0]
        chosen.update(filter(_is_cheap, self.statements))  # a helper file or a string may use them
        return Plan(
            statements=tuple(each for each in self.statements if each in chosen),
            stubs=frozenset(filter(self.given.is_stub, chosen)),
            scratch=frozenset(
                each
                for each in chosen - needed
                if each.kind != "import" and each.reads.isdisjoint(variables)
            ),
            attributes_used=self._attributes_used(names, called=self.manifest.answers),
            helpers=tuple(self.modules.files.items()),
            made_by_experiments=self.made_by_experiments,
            is_whole=True,
        )

    def parameters(self, exercise: str) -> list[str]:
        """Return the parameters of a function as it was released."""
        stub = self.given.stub(exercise)
        if isinstance(stub, ast.FunctionDef):
            return [argument.arg for argument in stub.args.args]
        return []

    def place(self, statement: Statement) -> str:
        """Return where the student finds a statement, such as "cell 8, line 2"."""
        cell = self.cells.get(statement.filename)
        return cell.place(statement.node.lineno) if cell else "a given cell"

    def is_added(self, statement: Statement) -> bool:
        """Whether the student wrote or changed a statement, and it is more than a stub."""
        return not (self.given.includes(statement) or self.given.is_stub(statement))

    def _index(self, statement: Statement) -> None:
        for name in statement.binds | self.modules.names_bound_by(statement):
            self._binders[name].append(statement)
        for name in statement.changes:
            self._changers[name].append(statement)
        if statement.kind == "other" and statement in self._added:
            for name in statement.reads:
                self._callers[name].append(statement)
            if _computes_names(statement):  # such as globals()["attention"] = faster
                for name in statement.words.intersection(self.manifest.answers):
                    self._changers[name].append(statement)

    @cached_property
    def _extras(self) -> list[Statement]:
        """What the student added, apart from imports and one definition of each exercise."""
        answers = {self._last_definition(name) for name in self.manifest.answers}
        return [each for each in self._added if each.kind != "import" and each not in answers]

    def _last_definition(self, name: str) -> Statement | None:
        return next(reversed(self.definitions(name)), None)

    def _dependencies(
        self, roots: Iterable[str], stop: Collection[str] = ()
    ) -> tuple[set[Statement], set[str]]:
        """Return the statements and names that `roots` visibly depend on, short of `stop`."""
        statements = {each for each in self.statements if self.modules.binds_unknown_names(each)}
        names, waiting = set(), list(roots)
        while waiting:
            name = waiting.pop()
            if name not in names and name not in stop:
                for statement in self._sources(name) - statements:
                    statements.add(statement)
                    waiting.extend(statement.reads)
            names.add(name)
        return statements, names

    def _sources(self, name: str) -> set[Statement]:
        changers = self.changers(name)
        # A function changes nothing until it is called.
        functions = {
            bound for each in changers if each.kind == "definition" for bound in each.binds
        }
        callers = [caller for function in functions for caller in self._callers[function]]
        return {*self._binders[name], *changers, *callers}

    def _attributes_used(
        self, names: Iterable[str], called: Iterable[str]
    ) -> frozenset[tuple[str, str]]:
        used = {(name, "__call__") for name in called if name not in self.manifest.values}
        answers = self.manifest.answers
        for definition in filter(None, map(self._last_definition, names)):
            # A later answer need not have the attributes that an earlier one gave itself.
            used.update(each for each in definition.attributes_used if each[0] not in answers)
        return frozenset(used)

    def _deleted_but_given(self, own: Sequence[Statement]) -> list[Statement]:
        """Return the given imports, functions and constants that the student's copy has lost."""
        bound = {name for each in own for name in each.binds}
        imported_or_defined = {name for each in own if each.kind != "other" for name in each.binds}
        return [
            each
            for each in self.given.statements
            if each.binds.isdisjoint(self.manifest.answers)
            and each.binds - (imported_or_defined if each.kind == "import" else bound)
        ]


def _is_cheap(statement: Statement) -> bool:
    """Whether it only imports, defines or sets a constant."""
    if statement.kind != "other":
        return True
    return not any(isinstance(node, ast.Call) for node in ast.walk(statement.node))


def _is_plain_function(statement: Statement) -> bool:
    """Whether it is a function that does nothing until some other statement calls it."""
    return isinstance(statement.node, ast.FunctionDef) and not statement.node.decorator_list


def _computes_names(statement: Statement) -> bool:
    """Whether it can reach a global without spelling it as a name."""
    if statement.reads & _WAYS_TO_REACH_ANY_NAME or statement.module == "__main__":
        return True
    return "sys.modules[" in statement.text


def _late_imports(statements: Iterable[Statement]) -> list[Statement]:
    """Return the imports that stand below a use of an unbound name, as when cells were moved."""
    late, read, bound = [], set[str](), set[str]()
    for statement in statements:
        if statement.kind == "import" and (statement.binds & read) - bound:
            late.append(statement)
        read |= statement.reads
        bound |= statement.binds
    return late
