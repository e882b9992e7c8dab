"""Tell which cells of two versions of a notebook are the same cell.

Only their text and order are used, since front ends drop ids and a release renumbers them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher

from labgrade.model.notebook import Cell
from labgrade.update.names import blanks_in, names_in

Pairs = dict[int, int]  # from a cell's index in the earlier version to its index in the later one


def pair_cells(earlier: Sequence[Cell], later: Sequence[Cell]) -> Pairs:
    """Pair the cells that were kept, edited or moved. The rest were deleted or added."""
    pairs: Pairs = {}
    blanks = {name for cell in earlier if cell.kind == "code" for name in blanks_in(cell.source)}

    def first_value(cell: Cell) -> object:
        """A filled-in value may keep no other word of its cell."""
        if blanks and cell.kind == "code":
            return min(blanks & names_in(cell.source).defined, default=None)
        return None

    for key in (_whole_text, first_value, _first_definition):
        before = _unique(earlier, key, skip=pairs.keys())
        after = _unique(later, key, skip=set(pairs.values()))
        pairs.update({before[each]: after[each] for each in before if each in after})

    unmoved = unmoved_pairs(pairs)

    def pair_if_in_order(old: int, new: int) -> None:
        taken = old in pairs or new in pairs.values()
        if not taken and all((old < i) == (new < j) for i, j in unmoved.items()):
            pairs[old] = unmoved[old] = new

    for old, new in _similar(earlier, later, pairs):
        pair_if_in_order(old, new)
    # Text that was wholly rewritten, as a written answer is, is known by the cell before it.
    for old in range(1, len(earlier)):
        new = unmoved.get(old - 1, len(later)) + 1
        if new < len(later) and earlier[old].kind == later[new].kind == "markdown":
            pair_if_in_order(old, new)
    return pairs


def unmoved_pairs(pairs: Pairs) -> Pairs:
    """Return the pairs that keep their order, leaving out the cells that were moved."""
    before, after = sorted(pairs), sorted(pairs, key=pairs.__getitem__)
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return {old: pairs[old] for start, _, size in blocks for old in before[start : start + size]}


def _whole_text(cell: Cell) -> object:
    return cell.kind, cell.source.strip()


def _first_definition(cell: Cell) -> object:
    definition = re.search(r"^(?:def|class) +(\w+)", cell.source, re.MULTILINE)
    if definition and cell.kind == "code":
        return definition[1]
    return None


def _unique(
    cells: Sequence[Cell], key: Callable[[Cell], object], skip: Collection[int]
) -> dict[object, int]:
    """Return the index of each cell whose key no other has, by that key."""
    keys = {index: key(cell) for index, cell in enumerate(cells) if index not in skip}
    counts = Counter(keys.values())
    return {each: index for index, each in keys.items() if each and counts[each] == 1}


def _similar(earlier: Sequence[Cell], later: Sequence[Cell], pairs: Pairs) -> list[tuple[int, int]]:
    """Return the unpaired cells that keep half their words or more, those that keep most first."""
    after = _words(later, skip=set(pairs.values()))
    found = []
    for old, words in _words(earlier, skip=pairs.keys()).items():
        for new, later_words in after.items():
            kept = (words & later_words).total()
            if earlier[old].kind == later[new].kind and 2 * kept >= words.total():
                found.append((-kept, old, new))
    return [(old, new) for _, old, new in sorted(found)]


def _words(cells: Sequence[Cell], skip: Collection[int]) -> dict[int, Counter[str]]:
    return {
        index: Counter(re.findall(r"\w+", cell.source))
        for index, cell in enumerate(cells)
        if index not in skip
    }
