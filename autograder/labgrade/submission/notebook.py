"""Tell a notebook or a script by its content, and read its cells."""

from __future__ import annotations

import io
import json
import re
import tokenize
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import IO, Any

from labgrade.model.errors import Refusal
from labgrade.model.notebook import Cell, Notebook, cells_of, raw_cells, stamp_in, stamp_of
from labgrade.submission.files import HEAD_BYTES
from labgrade.submission.script import split_script
from labgrade.submission.text import decode_head, read_json_text, read_plain_text

MAX_CELLS = 5_000
MAX_CODE_CHARACTERS = 1_000_000
# Parsed code takes kilobytes of memory a statement, and hundreds of bytes a token.
MAX_CODE_LINES = 20_000
MAX_CODE_TOKENS = 250_000

_TOKEN = re.compile(r"\w+|\S")
_DEFINITION = re.compile(r"^(?:def|class) ", re.MULTILINE)
_FIRST_KEY = re.compile(r'\s*\{\s*"(cells|metadata|nbformat|nbformat_minor|worksheets)"\s*:')
_TELLING_KEY = re.compile(r'"(cell_type|nbformat|kernelspec|language_info)"\s*:')
_FIRST_CODE_LINE = re.compile(r"^[^#\s].*", re.MULTILINE)
_STARTS_PYTHON = re.compile(
    r"""r?("{3}|'{3})|import [\w.]+(,| as |\s*(#|$))|from [\w.]+ import |(def|class) \w+[(:]"""
    r"|[@!][a-z]|%%?[a-z]|[\w.]+( *=|\()"
)


def looks_like_notebook(head: bytes) -> bool:
    """Whether a file that starts so is a notebook, and not JSON that merely holds one."""
    text = decode_head(head)
    return bool(_FIRST_KEY.match(text) and _TELLING_KEY.search(text))


def looks_like_script(head: bytes) -> bool:
    """Whether a file that starts so is Python, going by its first line that is no comment."""
    text = decode_head(head)
    if "\0" in text:
        return False
    line = _FIRST_CODE_LINE.search(text)
    if line is None:
        return text.startswith("#")
    return bool(_STARTS_PYTHON.match(line[0]))


def read_notebook(name: str, content: bytes | IO[bytes]) -> Notebook:
    """Read any version of the format, and ask no more of it than grading needs.

    Raises a `Refusal` that names the file and the cause.
    """
    try:
        document = _read_json(name, content)
        stored = raw_cells(document)
        if len(stored) > MAX_CELLS:
            raise _too_long(name)
        cells = cells_of(document)
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise _damaged(name) from None
    has_output = any(cell.get("outputs") for cell in stored)
    return Notebook(_within_limits(name, cells), stamp_in(document), has_output)


def read_script(name: str, content: bytes | IO[bytes]) -> Notebook:
    """Read a script as the notebook that it was exported from, or else as one code cell.

    Raises a `Refusal` that names the file and the cause.
    """
    stream, head = _opened(content)
    try:
        encoding: str = json.detect_encoding(head)
        if encoding == "utf-8":  # unless the script declares another
            encoding, _ = tokenize.detect_encoding(io.BytesIO(head).readline)
        text = read_plain_text(name, stream, encoding)
    except (SyntaxError, UnicodeError, LookupError, TypeError):
        raise Refusal(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None
    return Notebook(_within_limits(name, split_script(name, text)))


def share_of_code_limit(code: str) -> float:
    """Return how much of the limit on lines or tokens the code takes up, where 1 is all of it."""
    lines = code.count("\n") + code.count(";") + 1
    tokens = _TOKEN.subn("", code)[1]
    return max(lines / MAX_CODE_LINES, tokens / MAX_CODE_TOKENS)


def cells_to_run(cells: Iterable[Cell]) -> list[Cell]:
    """Return the code cells. If they are too much to parse, pasted logs and data are left out."""
    code = [cell for cell in cells if cell.kind == "code"]
    scratch = [cell for cell in code if not _DEFINITION.search(cell.source)]
    scratch.sort(key=lambda cell: len(cell.source), reverse=True)
    kept, count = code, 1
    while not _fits_in_memory(kept) and count < 2 * len(scratch):
        longest = set(scratch[:count])
        kept, count = [cell for cell in code if cell not in longest], 2 * count
    return kept


def worked_in(path: Path) -> bool:
    """Whether the file holds anything but a release, of any date, just as it was given."""
    if not path.exists():
        return False
    try:
        notebook = read_notebook(path.name, path.read_bytes())
    except Refusal:
        return True
    return notebook.has_output or notebook.stamp != stamp_of(notebook.cells)


def _fits_in_memory(cells: Iterable[Cell]) -> bool:
    code = "\n".join(cell.source for cell in cells)
    if len(code) < MAX_CODE_TOKENS:  # so there is no need to count them
        return code.count("\n") + code.count(";") < MAX_CODE_LINES
    return share_of_code_limit(code) <= 1


def _opened(content: bytes | IO[bytes]) -> tuple[IO[bytes], bytes]:
    """Return a stream at its start, and its first bytes."""
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return stream, head


def _read_json(name: str, content: bytes | IO[bytes]) -> Any:
    stream, head = _opened(content)
    try:
        text = read_json_text(name, stream, json.detect_encoding(head))
    except UnicodeError:
        raise Refusal(f"{name} is not UTF-8 text. Save it again from Jupyter.") from None
    try:
        return json.loads(text)
    except ValueError:
        if not text.strip():
            raise Refusal(f"{name} is empty. Save or download your notebook again.") from None
        if "<<<<<<<" in text:
            raise Refusal(
                f"{name} has git conflict markers (<<<<<<<) in it. Resolve the conflict, "
                "check that the notebook opens, and save it."
            ) from None
        raise _damaged(name) from None


def _within_limits(name: str, cells: Iterable[Cell]) -> tuple[Cell, ...]:
    kept = tuple(islice(cells, MAX_CELLS + 1))
    if len(kept) > MAX_CELLS or len(Notebook(kept).code) > MAX_CODE_CHARACTERS:
        raise _too_long(name)
    if not _fits_in_memory(cells_to_run(kept)):
        raise _too_long(name)
    return kept


def _too_long(name: str) -> Refusal:
    return Refusal(
        f"{name} is too long to grade. Remove pasted data and scratch cells. The limits are "
        f"{MAX_CELLS:,} cells, and {MAX_CODE_LINES:,} lines, {MAX_CODE_TOKENS:,} words and symbols "
        f"or {MAX_CODE_CHARACTERS:,} characters of code."
    )


def _damaged(name: str) -> Refusal:
    return Refusal(
        f"{name} is cut short, damaged or not a notebook. "
        "Open your notebook in Jupyter or Colab, and save or download it again as .ipynb."
    )
