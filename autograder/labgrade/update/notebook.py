"""Carry a student's work into a new release of a notebook, as the JSON that Jupyter saves."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from labgrade.model.errors import Refusal
from labgrade.model.notebook import cells_of, notebook_text, stamp_in, stamp_of
from labgrade.update.cells import MergedCell, merge_cells
from labgrade.update.origin import origin_of

Document = dict[str, Any]


@dataclass(frozen=True)
class MergedNotebook:
    """A notebook's new file, and how many notes in it ask the student to merge a cell."""

    content: bytes
    notes: int = 0


def parse(name: str, content: bytes) -> Document:
    """Return a notebook's JSON, or refuse a file that is not one in today's format."""
    try:
        document: Document = json.loads(content)
        if cells_of(document) and "cells" in document:
            return document
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise Refusal(f"{name} is empty, damaged or not a notebook. Open it in Jupyter and save it.")


def serialise(document: Document) -> bytes:
    """Return a notebook's file, laid out as Jupyter lays it out."""
    text = notebook_text(document)
    return text.encode(errors="backslashreplace")  # which is JSON's escape for half an emoji


def is_as_released(document: Document) -> bool:
    """Return whether no cell has been edited, added or deleted since the release."""
    return stamp_in(document) == stamp_of(cells_of(document))


def merge_notebook(
    own: Document, new: Document, releases: Iterable[Document]
) -> MergedNotebook | None:
    """Return `new` with the work in `own` carried in, or None if `own` is up to date.

    `releases` are those that `own` may have come from.
    """
    if stamp_in(own) == stamp_in(new):
        return None
    own_cells, new_cells = cells_of(own), cells_of(new)
    known = {stamp_in(each): cells_of(each) for each in releases}
    if is_as_released(own):
        known[stamp_in(own)] = own_cells
    old_cells = origin_of(own_cells, stamp_in(own), new_cells, known)
    cells = merge_cells(old_cells, new_cells, own_cells)
    unchanged = [cell.source for cell in cells] == [cell.source for cell in own_cells]
    if unchanged and not stamp_in(own):
        return None
    document = {
        **new,
        "cells": _with_unique_ids([_stored(cell, own, new) for cell in cells]),
        "metadata": {**new["metadata"], **_metadata(own), "labgrade": new["metadata"]["labgrade"]},
    }
    notes = sum(cell.own is None and cell.new is None for cell in cells)
    return MergedNotebook(serialise(document), notes)


def _stored(cell: MergedCell, own: Document, new: Document) -> Document:
    """The student's cell keeps its outputs and pictures, and takes the new one's id and role."""
    stored: Document = {"cell_type": "markdown"}
    metadata: Document = {}
    if cell.own is not None:
        stored.update(own["cells"][cell.own])
        metadata.update(_metadata(stored))
    if cell.new is not None:
        given = new["cells"][cell.new]
        stored.update(cell_type=given["cell_type"], id=given["id"])
        metadata.update(given["metadata"])
    if stored["cell_type"] == "code":
        stored = {"execution_count": None, "outputs": [], **stored}
    stored.update(metadata=metadata, source=cell.source.splitlines(keepends=True))
    return stored


def _with_unique_ids(cells: list[Document]) -> list[Document]:
    wanted = {cell.get("id") for cell in cells}
    numbered = (f"added-{number}" for number in itertools.count(1))
    spare = (each for each in numbered if each not in wanted)
    used = set()
    for cell in cells:
        if not re.fullmatch(r"[\w-]{1,64}", cell.get("id") or "", re.ASCII) or cell["id"] in used:
            cell["id"] = next(spare)
        used.add(cell["id"])
    return cells


def _metadata(holder: Document) -> Document:
    return holder.get("metadata") or {}
