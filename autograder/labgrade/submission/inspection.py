"""What an answer's source shows without running it: banned calls and stray notebook variables."""

import ast
import re
from collections.abc import Collection, Iterator

from labgrade.model.result import Failure
from labgrade.submission.program import Program
from labgrade.submission.statements import Statement, root_name


def banned_use(program: Program, exercise: str, bans: Collection[str]) -> Failure | None:
    """Find a use of a library's ready-made answer. A student's own namesake is no such use."""
    for owner, statement in _own_statements(program, exercise, set()) if bans else ():
        suspect = any(ban in statement.text for ban in bans)
        for name, line in _library_names(owner, statement) if suspect else ():
            if name in bans:
                return Failure(
                    f"This exercise is to write what `{name}` does, so it may not use `{name}`.",
                    cause="error",
                    where=owner.locate(statement.filename, line),
                )
    return None


def stray_variable(program: Program, exercise: str) -> str:
    """Say so if an answer reads a notebook variable while it ignores one of its arguments."""
    for statement in program.definitions(exercise)[-1:]:
        variables = sorted(
            name
            for name in statement.reads
            if program.defines(name) and not program.definitions(name) and not name.isupper()
            if name not in program.exercises
        )
        nodes = list(ast.walk(statement.node)) if variables else []
        used = {node.id for node in nodes if isinstance(node, ast.Name)} | {"self"}
        unused = [node.arg for node in nodes if isinstance(node, ast.arg) and node.arg not in used]
        if unused:
            return (
                f"`{exercise}` reads the notebook variable `{variables[0]}` and never uses its "
                f"argument `{unused[0]}`. The tests pass in values of their own."
            )
    return ""


def _own_statements(
    program: Program, root: str, visited: set[tuple[str, str]]
) -> Iterator[tuple[Program, Statement]]:
    """The answer and its helpers as they finally stand, leaving out drafts and other exercises."""
    seen, queue, words = set(program.exercises), [root], set[str]()
    while queue:
        name = queue.pop()
        for statement in program.definitions(name)[-1:] or program.sources(name)[-1:]:
            yield program, statement
            queue.extend(sorted(statement.reads - seen))
            seen |= statement.reads
            # Whatever is taken from a helper file is named as `file.name`, or in an import.
            words.update(re.findall(r"(?:\.|\bimport )(\w+)", statement.text))
            for module in (each for each in statement.modules if f"{each}.py" in program.helpers):
                helper = program.helper(module)
                for used in filter(helper.defines, sorted({name, *words})):
                    if (module, used) not in visited:
                        visited.add((module, used))
                        yield from _own_statements(helper, used, visited)


def _library_names(program: Program, statement: Statement) -> Iterator[tuple[str, int]]:
    nodes = list(ast.walk(statement.node))
    imported = {
        (node.asname or node.name).partition(".")[0]
        for node in nodes
        if isinstance(node, ast.alias)
    }

    def is_library(node: ast.expr, depth: int = 0) -> bool:
        name = root_name(node)
        if not depth and (name in imported or name not in statement.reads):
            return name in imported
        for each in program.sources(name)[-1:] if depth < 3 else ():
            if isinstance(each.node, ast.Assign):  # nn = torch.nn
                return is_library(each.node.value, depth + 1)
            return each.kind == "import" and not is_helper(each.modules)
        return False

    def is_helper(modules: Collection[str | None]) -> bool:
        return any(f"{module}.py" in program.helpers for module in modules)

    for node in nodes:
        match node:
            case ast.ImportFrom(module, names) if not is_helper([module]):
                yield from ((alias.name, node.lineno) for alias in names)
            case ast.Attribute(owner, name) if is_library(owner):
                yield name, node.lineno
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]):
                if is_library(owner):
                    yield name, node.lineno
            case ast.Name(name) if name in statement.reads and not program.defines(name):
                yield name, node.lineno  # it can only have come from `import *`
