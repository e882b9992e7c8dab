"""Find the solution markers, and the markers of nbgrader and Otter that `release` does not know.

Only the lines between BEGIN and END, and cells tagged `answer`, are kept from students. Any other
marker by which those tools keep something from students is refused, since it would leak here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

BEGIN, END = "BEGIN SOLUTION", "END SOLUTION"

_MARK_A_SOLUTION = (
    f"Put an answer between '### {BEGIN}' and '### {END}' in the source, "
    'or a written one in a cell with tags=["answer"]'
)
_MOVE_THE_TEST = "Move the test to the hidden test file"
_MOVE_THE_SCHEME = 'Move the scheme to a cell with tags=["answer"]'
_REMOVE = "Remove it, with whatever students should not see"


def _block(names: str) -> str:
    """Match `BEGIN name` or `END name`: in capitals anywhere, or else where a line starts so."""
    marker = rf"(BEGIN|END)[ _]*({names})\b"
    return rf"\b{marker}|(?i:(#|<!--|===)\W*{marker}|^\W*{marker}\W*$)"


# A pattern for a line, and what to do in its place.
_ANYWHERE = {
    _block("SOLUTIONS?"): _MARK_A_SOLUTION,
    r"# ?SOLUTION( NO PROMPT)?": _MARK_A_SOLUTION,
    r"(?i)^\W*(\*\*|<strong>)solution:?(\*\*|</strong>)": _MARK_A_SOLUTION,
    _block("HIDDEN[ _]*TESTS?|TESTS|TEST[ _]*CONFIG"): _MOVE_THE_TEST,
    r"(HASHED )?AUTOTEST": _MOVE_THE_TEST,
    r"#\s*(HIDDEN( TESTS?)?|TEST)[\s#]*$|(?i:##\s*(hidden\s*)?test\s*##)": _MOVE_THE_TEST,
    _block("MARK(ING)?[ _]*SCHEME"): _MOVE_THE_SCHEME,
    _block("PROMPT|IGNORE|QUESTION|ASSIGNMENT|PLUGIN"): _REMOVE,
    r"#\s*(IGNORE|SEED)\s*$|(?i:##\s*(ignore|seed)\s*##)": _REMOVE,
    r"(?i)#\s+assignment\s+config\b|^\s*```otter": _REMOVE,
}
# In text, this would be an ordinary heading.
_IN_CODE = {r"(?i)#\s*solution( no prompt)?\s*$": _MARK_A_SOLUTION}
_FIRST_IN_A_CELL = {
    r"(?i)^#\s*ignore": "Remove the cell, or reword this line",
    r"(?i)^#+\s*hidden(\s*tests?)?\s*$": _MOVE_THE_TEST,
}
_SECRET_TAG = re.compile(r"(?i)solution|answer|hid(e|den)|remove|otter|private|instructor")


def without_markers(text: str) -> str:
    """Return a cell's text with its solution in place, as a student would have written it."""
    return "\n".join(line for line in text.split("\n") if BEGIN not in line and END not in line)


def solution_lines(text: str) -> set[int]:
    """Return the numbers, from 1, of a cell's lines that are markers or lie between them."""
    inside, numbers = False, set()
    for number, line in enumerate(text.split("\n"), start=1):
        inside = inside or BEGIN in line
        if inside:
            numbers.add(number)
        if END in line:
            inside = False
    return numbers


def leak_in_line(line: str, *, code: bool, first_in_cell: bool = False) -> str:
    """Say why students may not get this line, or return "" if it holds no marker."""
    patterns = dict(_ANYWHERE)
    if code:
        patterns.update(_IN_CODE)
    if first_in_cell:
        patterns.update(_FIRST_IN_A_CELL)
    for pattern, advice in patterns.items():
        found = re.search(pattern, line)
        if found:
            return _leak(f"'{found[0].strip()}'", advice)
    return ""


def leak_in_metadata(metadata: Mapping[str, Any]) -> str:
    """Say why a cell that students get whole may not have this metadata, or return ""."""
    nbgrader = metadata.get("nbgrader")
    if metadata.get("solution") or (isinstance(nbgrader, dict) and nbgrader.get("solution")):
        return _leak('"solution": true', _MARK_A_SOLUTION)
    for tag in metadata.get("tags", ()):
        if _SECRET_TAG.search(tag):
            return _leak(f'the tag "{tag}"', _MARK_A_SOLUTION)
    return ""


def _leak(marker: str, advice: str) -> str:
    return f"{marker} hides nothing here, so students would see what it marks. {advice}"
