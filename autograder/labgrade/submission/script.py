"""Split a script into the cells of the notebook that it was exported from.

| Exported by       | A cell starts at | Markdown is | Magics are             |
| ----------------- | ---------------- | ----------- | ---------------------- |
| jupytext, VS Code | `# %%`           | comments    | commented out          |
| nbconvert         | `# In[ ]:`       | comments    | calls to `get_ipython` |
| Colab             | (not marked)     | strings     | commented out          |

Where cells are not marked, all the code between two pieces of markdown is one cell.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from labgrade.model.notebook import Cell

# Some editors let a marker stand inside a function, where it must not split the code.
_NOT_INSIDE_A_BLOCK = r"(?!\n*[ \t]+[^\s#])"
_PERCENT_MARKER = re.compile(rf"^# ?%%(?: .*)?${_NOT_INSIDE_A_BLOCK}", re.MULTILINE)
_NBCONVERT_MARKER = re.compile(r"^# In\[[ \d*]*\]: *$", re.MULTILINE)
_NOT_CODE = re.compile(r"\[(markdown|md|raw)\]")

_COLAB_NOTICE = "# Commented out IPython magic"
_COLAB_LINE_MAGIC = re.compile(r"^# (?=[ \t]*%(?!%))", re.MULTILINE)
# Nothing tells these from a student's own comments, so only those that can define a name count.
_COMMENTED_LINE_MAGIC = re.compile(r"^([ \t]*)# (?=%(?:run|time|prun) )", re.MULTILINE)
_COMMENTED_CELL_MAGIC = re.compile(r"\A# (?=%%(?:writefile|file|time|capture|prun)\b)")

_COMMENT_MARK = re.compile(r"^# ?", re.MULTILINE)
_CODE_LINE = re.compile(r"^[^#\n]", re.MULTILINE)
_NEXT_CODE = re.compile(rf"^([^#\n]|{_COLAB_NOTICE})", re.MULTILINE)
_END_OF_COMMENTS = re.compile(rf"^([^#]|{_COLAB_NOTICE})", re.MULTILINE)
_CONTINUES_STATEMENT = re.compile(r"[ \t]+\S|[])}]|(else|elif|except|finally)\b")
_QUESTION_COMMENT = re.compile(r"# #+ *Question \d")
_COMMENT_OR_QUOTE = re.compile(r"""#.*|"{3}|'{3}|["']""")
_END_OF_STRING = {
    '"""': re.compile(r'\\(?s:.)|(""")'),
    "'''": re.compile(r"\\(?s:.)|(''')"),
    '"': re.compile(r'\\(?s:.)|("|\n)'),
    "'": re.compile(r"\\(?s:.)|('|\n)"),
}
_NEWLINE = re.compile("\n")
_END_OF_LINE = re.compile(r" *(\n|\Z)")


class _Span(NamedTuple):
    """A cell, and where in the script its source starts."""

    kind: str
    start: int
    source: str


def split_script(name: str, text: str) -> Iterator[Cell]:
    """Yield the script's cells in order, with their magics as the notebook had them."""
    if _NBCONVERT_MARKER.search(text):
        spans = _nbconvert_spans(text)
    elif _PERCENT_MARKER.search(text) and not _is_from_colab(text):
        spans = _percent_spans(text)
    else:
        spans = _unmarked_spans(text)
    line, counted = 1, 0
    for kind, start, source in spans:
        start += len(source) - len(source.lstrip("\n"))
        line += text.count("\n", counted, start)
        counted = start
        if source.strip():
            label = f"the cell at line {line} of {name}"
            cell = Cell(kind, source.strip("\n"), label, script=name, first_line=line)
            yield _with_cell_magic_spelt_out(cell)


def _between(marker: re.Pattern[str], text: str) -> Iterator[tuple[str, int, str]]:
    """Yield each marker's line with the offset and text after it, starting with no marker."""
    previous, start = "", 0
    for match in marker.finditer(text):
        yield previous, start, text[start : match.start()]
        previous, start = match[0], match.end()
    yield previous, start, text[start:]


def _percent_spans(text: str) -> Iterator[_Span]:
    for marker, start, source in _between(_PERCENT_MARKER, text):
        body = source.strip()
        if not _NOT_CODE.search(marker):
            start += len(source) - len(source.lstrip("\n"))
            code = _COMMENTED_CELL_MAGIC.sub("", source.lstrip("\n"))
            yield _Span("code", start, _COMMENTED_LINE_MAGIC.sub(r"\1", code))
        elif body.startswith(('"""', 'r"""')) and body.endswith('"""'):
            yield _Span("markdown", start, body.removeprefix("r")[3:-3])
        else:
            # Code that was typed under the comments runs all the same.
            end = _position(_CODE_LINE, source, 0)
            yield _Span("markdown", start, _uncommented(source[:end]))
            yield _Span("code", start + end, source[end:])


def _nbconvert_spans(text: str) -> Iterator[_Span]:
    for marker, start, source in _between(_NBCONVERT_MARKER, text):
        # Two blank lines follow a cell's code, and then come the comments that were markdown.
        end_of_code = 0
        for line in _CODE_LINE.finditer(source):
            end_of_code = line.end()
        if marker or end_of_code:
            gap = source.find("\n\n\n", max(end_of_code, 1))
            end_of_code = gap if gap >= 0 else len(source)
        yield _Span("code", start, source[:end_of_code])
        yield _Span("markdown", start + end_of_code, _uncommented(source[end_of_code:]))


def _unmarked_spans(text: str) -> Iterator[_Span]:
    """Walk the code's comments and strings, and cut out those that were cells of their own."""
    from_colab = _is_from_colab(text)
    start = position = 0  # of the code that has not been yielded, and of the walk
    has_magics = False

    def code_until(end: int) -> _Span:
        code = text[start:end]
        if has_magics:
            code = _COLAB_LINE_MAGIC.sub("", code)
        return _Span("code", start, code)

    while token := _COMMENT_OR_QUOTE.search(text, position):
        position = _end_of(token, text)
        if token.start() and text[token.start() - 1] != "\n":
            continue
        if token[0].startswith(_COLAB_NOTICE):
            yield code_until(token.start())
            start, has_magics = position, True
            cell, end = _colab_cell_magic(text, position + 1)
        elif _QUESTION_COMMENT.match(token[0]):
            cell, end = _markdown_comments(text, token.start())
            position = end
        elif token[0] == '"""':
            cell, end = _markdown_string(text, token.start(), position, from_colab)
        else:
            continue
        if cell:
            yield code_until(token.start())
            yield cell
            start, position, has_magics = end, end, False
    yield code_until(len(text))


def _colab_cell_magic(text: str, start: int) -> tuple[_Span | None, int]:
    """Return the cell under Colab's notice, if all of it was commented out, and its end."""
    end = _position(_END_OF_COMMENTS, text, start)
    magic = text.find("\n# %%", start - 1, end) + 1
    if not magic or _CODE_LINE.search(_uncommented(text[start:magic])):
        return None, end
    return _Span("code", magic, _uncommented(text[magic:end])), end


def _markdown_comments(text: str, start: int) -> tuple[_Span | None, int]:
    """Return the comments from here on, unless they stand inside a statement, and their end."""
    end = _position(_NEXT_CODE, text, start)
    if _is_inside_statement(text, start, end):
        return None, end
    return _Span("markdown", start, _uncommented(text[start:end])), end


def _markdown_string(text: str, start: int, end: int, from_colab: bool) -> tuple[_Span | None, int]:
    """Return the string that starts here, if it is a statement by itself, and its end."""
    if from_colab:
        end = _end_of_colab_markdown(text, start, end)
    stands_alone = text.endswith('"""', start + 3, end) and _END_OF_LINE.match(text, end)
    if not stands_alone or _is_inside_statement(text, start, end):
        return None, end
    return _Span("markdown", start, text[start + 3 : end - 3]), end


def _end_of_colab_markdown(text: str, start: int, end_of_string: int) -> int:
    """Find the closing quotes, since quotes and backslashes in markdown may not be escaped."""
    end_of_line = _position(_NEWLINE, text, start)
    if text.endswith('"""', start + 3, end_of_line):
        return end_of_line
    closing = text.find('\n"""', start)
    if closing < 0 or not _END_OF_LINE.match(text, closing + 4):
        return end_of_string
    if text.startswith("\n", end_of_string) and not text.endswith(' """', 0, end_of_string):
        return end_of_string  # a string of the student's own, as Python reads it
    return closing + 4


def _is_inside_statement(text: str, start: int, end: int) -> bool:
    previous_line_end = text[max(start - 2, 0) : start]
    if previous_line_end in ("(\n", "[\n", ",\n", "\\\n"):
        return True
    following = _position(_NEXT_CODE, text, end)
    return bool(_CONTINUES_STATEMENT.match(text, following))


def _with_cell_magic_spelt_out(cell: Cell) -> Cell:
    """Turn nbconvert's call back into the cell, whose lines are then not the script's own."""
    if cell.kind == "code" and cell.source.startswith("get_ipython().run_cell_magic("):
        arguments = cell.source.removeprefix("get_ipython().run_cell_magic")
        try:
            magic, options, body = ast.literal_eval(arguments)
            source = f"%%{magic} {options}".rstrip() + "\n" + body
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return cell
        return replace(cell, source=source, script="")
    return cell


def _end_of(token: re.Match[str], text: str) -> int:
    """Return where the comment, or the string that the token opens, ends."""
    if token[0].startswith("#"):
        return token.end()
    for match in _END_OF_STRING[token[0]].finditer(text, token.end()):
        if match[1]:
            return match.end()
    return len(text)


def _is_from_colab(text: str) -> bool:
    return "Automatically generated by Colab" in text[:1000] or f"\n{_COLAB_NOTICE}" in text


def _position(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where the pattern next matches, or else the end of the text."""
    match = pattern.search(text, start)
    return match.start() if match else len(text)


def _uncommented(comments: str) -> str:
    return _COMMENT_MARK.sub("", comments)
