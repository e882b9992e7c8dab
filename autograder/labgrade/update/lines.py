"""Merge the staff's and a student's edits to one cell, line by line."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from labgrade.update.names import names_in

STUB_LINES = ("# YOUR CODE HERE", "raise NotImplementedError()")


class _Edit(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]  # they replace the old lines from `start` up to `end`


def merge_prose(old: str, new: str, own: str) -> str:
    """Return text with both sets of edits. Where they clash, the student's lines go last."""
    merged = _merge(old, new, own)
    if merged is not None:
        return merged
    written = ["\n".join(edit.lines).strip("\n") for edit in _edits(old, own) if edit.lines]
    return "\n\n".join([new.rstrip(), *written])


def merge_code(old: str, new: str, own: str) -> str | None:
    """Return code with both sets of edits, or None if they clash or could break each other."""
    merged = _merge(old, new, own)
    if merged is None:
        return None
    names = names_in(merged)
    # One side has renamed a variable or an attribute that the other side's lines use.
    undefined = names.read - names_in(new).read - names_in(own).read
    renamed = _attributes(old) - (_attributes(new) & _attributes(own))
    unfinished_again = new.count(STUB_LINES[-1]) > old.count(STUB_LINES[-1])
    if not names.valid or undefined or renamed & _attributes(merged) or unfinished_again:
        return None
    return merged


def _merge(old: str, new: str, own: str) -> str | None:
    old_lines = _lines(old)
    merged: list[str] = []
    previous = _Edit(-1, 0, ())
    for edit in sorted({*_edits(old, new), *_edits(old, own)}):
        if edit.start < previous.end or (edit.start, edit.end) == (previous.start, previous.end):
            return None
        merged += [*old_lines[previous.end : edit.start], *edit.lines]
        previous = edit
    return "\n".join(merged + old_lines[previous.end :])


def _edits(old: str, edited: str) -> list[_Edit]:
    lines = _lines(edited)
    steps = SequenceMatcher(None, _lines(old), lines, autojunk=False).get_opcodes()
    return [
        _Edit(start, end, tuple(lines[first:last]))
        for step, start, end, first, last in steps
        if step != "equal"
    ]


def _lines(text: str) -> list[str]:
    return text.rstrip().split("\n")


def _attributes(code: str) -> set[str]:
    return set(re.findall(r"\bself\.(\w+)", code))
