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
_PERCENT_MARKER = re.compile(rf"^# ?%%(?: .*)?$(?=\n|\Z){_NOT_INSIDE_A_BLOCK}", re.MULTILINE)
_NBCONVERT_MARKER = re.compile(r"^# In\[[ \d*]*\]: *$", re.MULTILINE)
_NOT_CODE = re.compile(r"\[(markdown|md|raw)\]")

_COLAB_NOTICE = "# Commented out IPython magic"
_COLAB_LINE_MAGIC = re.compile(r"^# (?=[ \t]*%(?!%))", re.MULTILINE)
# Nothing tells these from a student's own comments, so only those that can define a name count.
_COMMENTED_LINE_MAGIC = re.compile(r"^([ \t]*)# (?=%(?:run|time|prun) )", re.MULTILINE)
_COMMENTED_CELL_MAGIC = re.compile(r"\A# (?=%%(?:writefile|file|time|capture|prun)\b)")

_COMMENT_MARK = re.compile(r"^# ?", re.MULTILINE)
_CODE_LINE = re.compile(r"^[^#\n]", re.MULTILINE)
_COMMENTS_END = re.compile(r"^(?!#)|\Z", re.MULTILINE)
_CONTINUES_STATEMENT = re.compile(r"[ \t]+\S|[])}]|(else|elif|except|finally)\b")
_QUESTION_COMMENT = re.compile(r"# #+ *Question \d")
_COMMENT_OR_QUOTE = re.compile(r"""#.*|"{3}|'{3}|["']""")
_END_OF_STRING = {
    '"""': re.compile(r'\\(?s:.)|(""")'),
    "'''": re.compile(r"\\(?s:.)|(''')"),
    '"': re.compile(r'\\(?s:.)|("|\n)'),
    "'": re.compile(r"\\(?s:.)|('|\n)"),
}
_REST_OF_LINE_IS_EMPTY = re.compile(r" *(\n|\Z)")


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
        found = _cell_at(token, position, text, from_colab)
        if found:
            span, position = found
            yield code_until(token.start())
            yield span
            start, has_magics = position, False
        elif _is_colab_notice(token, text):
            yield code_until(token.start())
            start, has_magics = position, True
    yield code_until(len(text))


def _cell_at(
    token: re.Match[str], end: int, text: str, from_colab: bool
) -> tuple[_Span, int] | None:
    """Return the markdown or commented-out cell that starts at a token, and where it ends."""
    start = token.start()
    if not _starts_line(token, text):
        return None
    if _is_colab_notice(token, text):
        return _colab_cell_magic(text, end + 1)
    if _QUESTION_COMMENT.match(token[0]):
        end = _position(_CODE_LINE, text, start)
        end = _before(_COLAB_NOTICE, text, start, end)
        source = _uncommented(text[start:end])
    elif token[0] == '"""':
        if from_colab:
            end = _end_of_colab_markdown(text, start, end)
        if not (text.endswith('"""', start + 3, end) and _REST_OF_LINE_IS_EMPTY.match(text, end)):
            return None
        source = text[start + 3 : end - 3]
    else:
        return None
    if _is_inside_statement(text, start, end):
        return None
    return _Span("markdown", start, source), end


def _colab_cell_magic(text: str, start: int) -> tuple[_Span, int] | None:
    """Return the cell under Colab's notice, if a cell magic had all of it commented out."""
    end = _before(_COLAB_NOTICE, text, start, _position(_COMMENTS_END, text, start))
    magic = text.find("\n# %%", start - 1, end)
    if magic < 0 or _CODE_LINE.search(_uncommented(text[start : magic + 1])):
        return None
    return _Span("code", magic + 1, _uncommented(text[magic + 1 : end])), end


def _end_of_colab_markdown(text: str, start: int, end_of_string: int) -> int:
    """Find the closing quotes, since quotes and backslashes in markdown may not be escaped."""
    end_of_line = _before("\n", text, start, len(text))
    if text.endswith('"""', start + 3, end_of_line):
        return end_of_line
    closing = text.find('\n"""', start)
    if closing < 0 or not _REST_OF_LINE_IS_EMPTY.match(text, closing + 4):
        return end_of_string
    is_closed_earlier = text.startswith("\n\n", end_of_string)
    return end_of_string if is_closed_earlier else closing + 4


def _is_inside_statement(text: str, start: int, end: int) -> bool:
    previous_line_end = text[max(start - 2, 0) : start]
    if previous_line_end in ("(\n", "[\n", ",\n", "\\\n"):
        return True
    following = _position(_CODE_LINE, text, end)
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


def _is_colab_notice(token: re.Match[str], text: str) -> bool:
    return token[0].startswith(_COLAB_NOTICE) and _starts_line(token, text)


def _starts_line(token: re.Match[str], text: str) -> bool:
    return token.start() == 0 or text[token.start() - 1] == "\n"


def _position(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where the pattern next matches, or else the end of the text."""
    match = pattern.search(text, start)
    return match.start() if match else len(text)


def _before(part: str, text: str, start: int, end: int) -> int:
    """Return where `part` next starts, or else `end`."""
    found = text.find(part, start, end)
    return found if found >= 0 else end


def _uncommented(comments: str) -> str:
    return _COMMENT_MARK.sub("", comments)
