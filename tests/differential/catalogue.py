"""Reads the habits in habits/, and fills in their templates.

A file holds one kind of habit. `=== name | tags` starts a habit, and `--- place flag` each of its
parts, which keep their order in the notebook.

| Place | The part is |
| --- | --- |
| `here` | the exercise's own cell |
| `above`, `below` | a cell above the exercise's, or below all that has defined it so far |
| `anywhere` | a cell below the given imports |
| `first`, `next`, `last` | the first cell, the one after the previous part, the last cell |
| `inside` | the first lines of the answer (of `step`, in the class) |
| `file PATH` | a file beside the notebook |

Neighbouring cells are joined at random. The flag `ends` keeps anything from being added after a
part, since it may raise, and `alone` keeps it in a cell of its own, as `%%` does.

A tag limits a habit to exercises with that trait: `function`, `class`, `a4`, `a5`, an exercise's
name, or `seldom` if the tests call it few times. `slow` marks a habit that takes seconds.

| Field | Stands for |
| --- | --- |
| `$f`, `$call` | the exercise's name, and an expression that calls it |
| `$right`, `$wrong`, `$stub` | its whole definition; `$quoted` is `$right` as a string |
| `$prompted`, `$numbered` | `$right` as copied from Python's and from IPython's prompt |
| `$params`, `$args`, `$x` | its parameters, the same as arguments, and the first of them |
| `$body`, `$wrongbody` | its statements |
| `$init`, `$reset`, `$step`, `$wrongstep` | the class's methods |
| `$module` | what a file needs above the definition |
| `$n` | a number that no other habit in the notebook has |

A line that ends in `$times 500` is repeated that often.
"""

import ast
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import indent

from differential.labs import Exercise, Lab


@dataclass(frozen=True)
class Part:
    """A cell, a file or some lines of an answer."""

    place: str
    detail: str  # a flag, or a file's path
    text: str


@dataclass(frozen=True)
class Habit:
    """One thing that students do in a notebook."""

    kind: str
    name: str
    tags: frozenset[str]
    parts: tuple[Part, ...]

    def __str__(self) -> str:
        return f"{self.kind}: {self.name}"

    @property
    def slow(self) -> bool:
        """Whether it takes seconds to run."""
        return "slow" in self.tags

    def suits(self, exercise: Exercise) -> bool:
        """Return whether the exercise has every trait that the habit asks for."""
        return self.tags - {"slow"} <= exercise.traits

    def mentions(self, field: str) -> bool:
        """Return whether any part uses a field, such as `$module`."""
        return any(field in part.text for part in self.parts)


@cache
def all_habits() -> tuple[Habit, ...]:
    """Return every habit, in a fixed order."""
    habits = []
    for path in sorted((Path(__file__).parent / "habits").glob("*.txt")):
        for heading, text in _sections("===", path.read_text(encoding="utf-8")):
            name, _, tags = heading.partition(" | ")
            parts = []
            for label, code in _sections("---", text):
                place, _, detail = label.partition(" ")
                parts.append(Part(place, detail, code.strip("\n")))
            habits.append(Habit(path.stem, name, frozenset(tags.split()), tuple(parts)))
    return tuple(habits)


def _sections(mark: str, text: str) -> list[tuple[str, str]]:
    pieces = re.split(rf"^{mark} (.+)\n", text, flags=re.MULTILINE)
    return list(zip(pieces[1::2], pieces[2::2], strict=True))


def fill(template: str, fields: dict[str, str]) -> str:
    """Replace each `$field`. The later lines of a value are indented as its first is."""

    def value(match: re.Match) -> str:
        line = template[: match.start()].rpartition("\n")[2]
        margin = line[: len(line) - len(line.lstrip())]
        return indent(fields[match[1]], margin).removeprefix(margin)

    filled = re.sub(r"\$(?!times)([a-z]+)", value, template)
    return re.sub(r"(?m)^(.*) \$times (\d+)$", lambda m: "\n".join([m[1]] * int(m[2])), filled)


def with_lines_inside(source: str, lines: str) -> str:
    """Return a definition that runs `lines` first, just after its docstring."""
    docstring = _function(source).body[0]
    rows = source.splitlines()
    rows.insert(docstring.end_lineno, indent(lines, " " * docstring.col_offset))
    return "\n".join(rows)


def fields_for(lab: Lab, exercise: Exercise, right: str) -> dict[str, str]:
    """Return every field but `$n`, for an exercise whose answer is now `right`."""
    function, wrong = _function(right), _function(exercise.wrong)
    for parameter in function.args.args:
        parameter.annotation = None
    names = [parameter.arg for parameter in function.args.args if parameter.arg != "self"]
    rows = [row for row in right.splitlines() if row.strip()]
    fields = {
        "f": exercise.name,
        "call": exercise.call,
        "right": right,
        "wrong": exercise.wrong,
        "stub": exercise.stub,
        "quoted": repr(right),
        "prompted": ">>> " + "\n... ".join(rows),
        "numbered": "In [7]: " + "\n   ...: ".join(rows),
        "params": ast.unparse(function.args),
        "args": ", ".join(names),
        "x": names[0],
        "body": "\n".join(map(ast.unparse, function.body[1:])),
        "wrongbody": "\n".join(map(ast.unparse, wrong.body[1:])),
        "module": lab.module_for(exercise.name),
    }
    if "class" in exercise.traits:
        for method in ast.parse(right).body[0].body[1:]:
            fields[method.name.strip("_")] = ast.unparse(method)
        fields["wrongstep"] = ast.unparse(wrong)
    return fields


def _function(source: str) -> ast.FunctionDef:
    """Return the function that `source` defines, or its class's last method."""
    node = ast.parse(source).body[0]
    if isinstance(node, ast.ClassDef):
        return node.body[-1]
    return node
