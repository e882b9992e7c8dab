"""Merge three versions of a notebook's cells: the old release, the new one and the student's.

Nothing that the student wrote is dropped, and their code keeps what it uses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from labgrade.model.notebook import Cell
from labgrade.update.lines import merge_code, merge_prose
from labgrade.update.names import definitions_in, names_in
from labgrade.update.pairing import pair_cells, unmoved_pairs

NOTE_TITLE = "Not merged"
_NOTE = """\
**{title}.** The staff's version of one of your cells now reads as below. Yours was left as it is.
Copy what you need from here, then delete this note.

````python
{code}
````"""
_TOP = -1


@dataclass(frozen=True)
class MergedCell:
    """A cell's text, and the cells that it comes from. A note comes from neither."""

    source: str
    own: int | None = None  # an index among the student's cells
    new: int | None = None  # an index among the new release's


def merge_cells(old: Sequence[Cell], new: Sequence[Cell], own: Sequence[Cell]) -> list[MergedCell]:
    """Return the new release with the student's edits, additions, deletions and moves."""
    return _Merge(old, new, own).cells()


class _Merge:
    def __init__(self, old: Sequence[Cell], new: Sequence[Cell], own: Sequence[Cell]) -> None:
        self._old, self._new, self._own = old, new, own
        self._to_new, self._to_own = pair_cells(old, new), pair_cells(old, own)
        given = {code.strip() for code in _code(old)}
        written = [names_in(code) for code in _code(own) if code.strip() not in given]
        self._own_names = {name for names in written for name in names.defined}
        still_given = {name for code in _code(new) for name in names_in(code).defined}
        self._no_longer_given = {name for names in written for name in names.read} - still_given

    def cells(self) -> list[MergedCell]:
        at: dict[int, list[MergedCell]] = defaultdict(list)  # at and after each new cell's place
        self._place_new_cells(at)
        self._place_own_cells(at)
        return [cell for place in sorted(at) for cell in at[place]]

    def _place_new_cells(self, at: dict[int, list[MergedCell]]) -> None:
        """Place the cells that staff added, and those that they changed and the student deleted."""
        settled = {
            new
            for old, new in self._to_new.items()
            if old in self._to_own or _same(self._old[old], self._new[new])
        }
        for index, cell in enumerate(self._new):
            if index in settled:
                continue
            if cell.kind == "code" and definitions_in(cell.source) & self._own_names:
                at[index].append(_note(cell))  # running it would replace the student's own
            else:
                at[index].append(MergedCell(cell.source, new=index))

    def _place_own_cells(self, at: dict[int, list[MergedCell]]) -> None:
        """A cell that the student added or moved follows the one that it followed before."""
        origins = {own: old for old, own in self._to_own.items()}
        unmoved, place = unmoved_pairs(self._to_own), _TOP
        for index in range(len(self._own)):
            origin = origins.get(index)
            if origin in unmoved and origin in self._to_new:
                place = self._to_new[origin]
            at[place] += self._carry(index, origin)

    def _carry(self, index: int, origin: int | None) -> list[MergedCell]:
        """Return what one of the student's cells becomes."""
        own = self._own[index]
        as_it_is = MergedCell(own.source, own=index)
        if origin is None:
            return [as_it_is]
        old = self._old[origin]
        needed = old.kind == "code" and names_in(old.source).defined & self._no_longer_given
        if origin not in self._to_new:  # staff removed it
            if needed or not _same(old, own):
                return [as_it_is]
            return []

        target = self._to_new[origin]
        new = self._new[target]
        source: str | None
        if _same(old, new) or _same(own, new):
            source = own.source
        elif _same(old, own) and needed:
            return [as_it_is, MergedCell(new.source, new=target)]
        elif _same(old, own):
            source = new.source
        elif own.kind == "code":
            source = merge_code(old.source, new.source, own.source)
            if source is None or needed:
                return [_note(new), as_it_is]
        else:
            source = merge_prose(old.source, new.source, own.source)
        return [MergedCell(source, index, target)]


def _same(first: Cell, second: Cell) -> bool:
    return first.source.strip() == second.source.strip()


def _code(cells: Sequence[Cell]) -> list[str]:
    return [cell.source for cell in cells if cell.kind == "code"]


def _note(cell: Cell) -> MergedCell:
    return MergedCell(_NOTE.format(title=NOTE_TITLE, code=cell.source))
