"""Find the release that a student's notebook began as, which tells their edits from the staff's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from labgrade.model.notebook import Cell, id_of_given_cell
from labgrade.submission.questions import PLACEHOLDER
from labgrade.update.lines import STUB_LINES
from labgrade.update.pairing import pair_cells


def origin_of(
    own: Sequence[Cell], stamp: str, new: Sequence[Cell], known: Mapping[str, Sequence[Cell]]
) -> Sequence[Cell]:
    """Return the cells of the release that `own` came from, given the `known` ones by stamp.

    If it is none of them, return a guess by which no work of the student's can pass for given text.
    """
    if stamp in known:
        return known[stamp]
    lines = _lines(own)

    def likeness(release: Sequence[Cell]) -> int:
        given = _lines(release)
        return len(given & lines) - len(given - lines)

    nearest = max([new, *known.values()], key=likeness)
    untouched = {cell.source for cell in own if _is_untouched(cell)}
    # With no stamp, the front end dropped the metadata. Any other is of a release that we lack.
    if known and not stamp and untouched <= {cell.source for cell in nearest}:
        return nearest
    return _guess(own, nearest)


def _is_untouched(cell: Cell) -> bool:
    return cell.id == id_of_given_cell(cell.source)


def _guess(own: Sequence[Cell], nearest: Sequence[Cell]) -> list[Cell]:
    partners = {index: nearest[given] for given, index in pair_cells(nearest, own).items()}
    cells = []
    for index, cell in enumerate(own):
        if _is_untouched(cell):
            cells.append(cell)
        elif index in partners:
            cells.append(_guess_cell(cell, partners[index]))
    return cells


def _guess_cell(own: Cell, given: Cell) -> Cell:
    """Lines that only `given` has may be the staff's additions or the student's deletions."""
    missing = _lines([given]) - _lines([own])
    if not missing:
        return given
    # Marking the place of each makes it a change by both, so that both versions are kept.
    lines = ["\0" if line.strip() in missing else line for line in given.source.split("\n")]
    return replace(given, source="\n".join(lines))


def _lines(cells: Sequence[Cell]) -> set[str]:
    """Return the lines of the cells, without those that an answer replaces."""
    lines = {line.strip() for cell in cells for line in cell.source.split("\n")}
    return lines.difference(["", PLACEHOLDER, *STUB_LINES])
