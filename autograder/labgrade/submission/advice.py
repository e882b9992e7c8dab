"""What a notebook's text shows about an exercise that its tests cannot."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from labgrade.submission.program import Program
from labgrade.submission.statements import Statement


def notes_on(program: Program, exercise: str, counted: Statement | None) -> tuple[str, ...]:
    """Say which of several definitions `counted`, and why any other could not."""
    notes = [
        *_redefinitions(program, exercise, counted),
        *_failed_imports(program, exercise, counted),
        *_syntax_errors(program, exercise, counted),
        *_definitions_under_magics(program, exercise),
    ]
    return tuple(dict.fromkeys(notes))[:3]


def stray_variable(program: Program, exercise: str) -> str:
    """Say so if an answer reads a notebook variable while it ignores one of its arguments."""
    for definition in program.definitions(exercise)[-1:]:
        variables = sorted(name for name in definition.reads if _is_variable(program, name))
        nodes = list(ast.walk(definition.node))
        used = {node.id for node in nodes if isinstance(node, ast.Name)} | {"self"}
        unused = [node.arg for node in nodes if isinstance(node, ast.arg) and node.arg not in used]
        if variables and unused:
            return (
                f"`{exercise}` reads the notebook variable `{variables[0]}` and never uses its "
                f"argument `{unused[0]}`. The tests pass in values of their own."
            )
    return ""


def _is_variable(program: Program, name: str) -> bool:
    binders = program.binders(name)
    return bool(binders) and not name.isupper() and all(each.kind == "other" for each in binders)


def _redefinitions(program: Program, exercise: str, counted: Statement | None) -> Iterator[str]:
    if counted is None or exercise in counted.reads:  # one that builds on the last replaces nothing
        return
    others = [
        statement
        for statement in program.definitions(exercise)
        if statement.text != counted.text and not statement.problem
    ]
    if others:
        yield (
            f"`{exercise}` is defined more than once. The one in {program.place(counted)} "
            f"counted, and not the one in {program.place(others[-1])}."
        )


def _failed_imports(program: Program, exercise: str, counted: Statement | None) -> Iterator[str]:
    for last in program.binders(exercise)[-1:]:
        is_absent = last.kind == "import" and not program.modules.paths_of(last.module)
        if is_absent and counted not in (None, last):
            yield (
                f"The grader does not have `{last.module}`, so an earlier `{exercise}` counted. "
                "Hand in your .py files together with the notebook."
            )


def _syntax_errors(program: Program, exercise: str, counted: Statement | None) -> Iterator[str]:
    if counted is None:  # the error is the failure itself
        return
    cells = {statement.filename for statement in program.definitions(exercise)}
    for statement in program.statements:
        is_another_definition = statement.kind == "definition" and exercise not in statement.binds
        if statement.problem and statement.filename in cells and not is_another_definition:
            yield (
                f"There is a syntax error in {program.place(statement)} "
                f"({statement.problem.message}), so that statement was left out."
            )
            return


def _definitions_under_magics(program: Program, exercise: str) -> Iterator[str]:
    heading = re.compile(rf"^(?:def|class) +{exercise}\b", re.MULTILINE)
    for statement in program.statements:
        magic = statement.magic
        if magic and heading.search(magic.body or "") and magic.name not in ("writefile", "file"):
            yield (
                f"`{exercise}` is written under `%%{magic.name}` in {program.place(statement)}, "
                "which keeps no definition. To have it count, remove that line."
            )
