"""Turn IPython's own syntax into the Python that it stands for, keeping every line's number.

IPython's transformer is not used: it takes a quarter of a second to import, its time grows with the
square of a cell's magics, and it raises on some text.
"""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from labgrade.submission.lines import IPYTHON_LINE, logical_lines

_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")
_PROMPTS = (
    re.compile(r"^(?:>>>|\.\.\.)(?: |$)", re.MULTILINE),
    re.compile(r"^(?:In \[\d*\]| *\.{3,}):(?: |$)", re.MULTILINE),
)
_CELL_MAGIC = re.compile(r"((?:[ \t]*(?:#.*)?\n)*)%%(\w+)(.*)\n?")
_MAGIC_WITHOUT_PERCENT = re.compile(r"(?=(?:run|time) [\w'\"].*\s*\Z)")


class Magic(NamedTuple):
    """A use of `%name arguments`, or of `%%name arguments` above a body."""

    name: str
    arguments: str
    body: str | None = None


def to_python(cell: str) -> str:
    """Return a cell without pasted prompts or a leading indent, and with its magics as calls."""
    blank = _BLANK_LINES.findall(cell)[0]
    source = _without_prompts(_unindented(cell[len(blank) :]))
    cell_magic = _CELL_MAGIC.match(source)
    if cell_magic:
        comments, name, arguments = cell_magic.groups()
        magic = (name, arguments.strip(), source[cell_magic.end() :])
        return f"{blank}{comments}get_ipython().run_cell_magic{magic!r}"
    if _MAGIC_WITHOUT_PERCENT.match(source):
        source = f"%{source}"
    return blank + "".join(map(_line_to_python, logical_lines(source)))


def magic_in(statement: ast.stmt) -> Magic | None:
    """Return the magic that a statement calls, as `to_python` or an exported script writes it."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr="run_line_magic" | "run_cell_magic"), arguments)):
            texts = [argument.value for argument in arguments if isinstance(argument, ast.Constant)]
            match texts:
                case [str(name), str(line)]:
                    return Magic(name, line)
                case [str(name), str(line), str(body)]:
                    return Magic(name, line, body)
    return None


def _unindented(source: str) -> str:
    indent = source[: len(source) - len(source.lstrip(" \t"))]
    return "\n".join(line.removeprefix(indent) for line in source.split("\n"))


def _without_prompts(source: str) -> str:
    for prompt in _PROMPTS:
        if prompt.match(source):
            return prompt.sub("", source)
    return source


def _line_to_python(line: str) -> str:
    found = IPYTHON_LINE.fullmatch(line)
    if not found:
        return line
    command = (found["command"] or "").replace("\\\n", " ")
    name, _, arguments = command.partition(" ")
    if found["escape"] == "!":
        call = f"get_ipython().getoutput({command!r})"
    elif found["escape"] is None:
        call = "pass"
    elif name == "time":
        call = arguments.strip() or "pass"
    else:
        call = f"get_ipython().run_line_magic({name!r}, {arguments.strip()!r})"
    return found["indent"] + (found["target"] or "") + call + "\n" * line.count("\n")
