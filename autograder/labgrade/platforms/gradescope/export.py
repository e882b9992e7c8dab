"""Read Gradescope's "Export Submissions": a folder for each, and submission_metadata.yml.

That file holds every test's output for every attempt, which can be hundreds of megabytes. So it
is streamed, and those parts are dropped. Values stay text, or the id 0123 would be read as octal.
"""

from __future__ import annotations

import base64
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from labgrade.model.documents import dig
from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.metadata import moment

METADATA = "submission_metadata.yml"
_UNUSED = ("tests", "output", "leaderboard")
_NULLS = ("", "~", "null", "Null", "NULL")
_ADVICE = "Export the submissions from Gradescope again."


@dataclass(frozen=True)
class Submitter:
    """A student as Gradescope names them. What it leaves out is empty."""

    name: str
    email: str
    sid: str


@dataclass(frozen=True)
class ExportedSubmission:
    """What an export says about one submission."""

    folder: str  # its name; the folder itself may be missing
    submitters: tuple[Submitter, ...]
    submitted: datetime | None
    due: datetime | None  # the student's own, as the bundle recorded it
    other_attempts: tuple[str, ...]  # the names that their folders would have
    score: float | None  # the autograder's, without marks given by hand
    fault: bool  # the autograder gave no grade, so `score` is None


def is_export(folder: Path) -> bool:
    """Return whether a folder is the top of an export."""
    return os.path.isfile(folder / METADATA)


def read_export(folder: Path) -> list[ExportedSubmission]:
    """Return the submissions that an export lists. Damaged metadata is refused with its line."""
    found: dict[str, ExportedSubmission] = {}
    for name, record in _records(folder / METADATA):
        if not isinstance(record, dict):
            raise Refusal(f"{METADATA}: '{name}' is not a submission. {_ADVICE}")
        if not name or Path(name).name != name or name.startswith(".") or name in found:
            raise Refusal(f"{METADATA}: '{name}' is listed twice, or is not a folder's name.")
        found[name] = _submission(name, record)
    return list(found.values())


def _submission(name: str, record: dict[str, Any]) -> ExportedSubmission:
    submitters = tuple(
        Submitter(*(str(person.get(key) or "") for key in ("name", "email", "sid")))
        for person in _list(record.get("submitters"))
        if isinstance(person, dict)
    )
    history = _list(record.get("history"))
    fault = str(dig(record, "results", "extra_data", "fault")).lower() == "true"
    return ExportedSubmission(
        folder=name,
        submitters=submitters,
        submitted=_timestamp(record.get("created_at")),
        due=_timestamp(dig(record, "results", "extra_data", "due")),
        other_attempts=tuple(f"submission_{dig(attempt, 'id')}" for attempt in history),
        score=None if fault else _number(dig(record, "results", "score")),
        fault=fault,
    )


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _number(text: Any) -> float | None:
    try:
        number = float(text)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _timestamp(value: Any) -> datetime | None:
    """Ruby writes `2027-02-01 08:00:00.000000000 Z`, which only YAML's own grammar reads."""
    text = str(dig(value, "utc") or value)  # Rails wraps some times together with their zone
    try:
        return moment(yaml.safe_load(f"--- {text}"))
    except (yaml.YAMLError, ValueError):
        return None


class _WithoutEndMarkers:
    """A stream whose `...` lines read as comments. Some exports go on after one, against YAML."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        lines = self._stream.readlines(size)
        return b"".join(b"#\n" if line.rstrip() == b"..." else line for line in lines)


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each submission's name and record. Keys lose the colon of Ruby's symbols."""
    with path.open("rb") as stream:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        events = yaml.parse(_WithoutEndMarkers(stream), loader)
        anchors: dict[str, Any] = {}
        try:
            for event in events:
                if isinstance(event, yaml.MappingStartEvent):
                    yield from _pairs(events, anchors)
                elif isinstance(event, yaml.SequenceStartEvent | yaml.ScalarEvent):
                    raise Refusal(f"{METADATA} does not list submissions by name. {_ADVICE}")
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{METADATA}:{mark.line + 1}" if mark else METADATA
            problem = getattr(error, "problem", None) or "it is not UTF-8 text"
            raise Refusal(f"{place}: this is not valid YAML: {problem}. {_ADVICE}") from None


def _pairs(events: Iterator[Any], anchors: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for event in events:
        if isinstance(event, yaml.MappingEndEvent):
            return
        key = str(_value(event, events, anchors)).removeprefix(":")
        if key in _UNUSED:
            _skip(events)
        else:
            yield key, _value(next(events), events, anchors)


def _value(event: Any, events: Iterator[Any], anchors: dict[str, Any]) -> Any:
    if isinstance(event, yaml.AliasEvent):
        return anchors.get(event.anchor or "")
    value: Any
    if isinstance(event, yaml.MappingStartEvent):
        value = dict(_pairs(events, anchors))
    elif isinstance(event, yaml.SequenceStartEvent):
        value = []
        for item in events:
            if isinstance(item, yaml.SequenceEndEvent):
                break
            value.append(_value(item, events, anchors))
    elif (event.tag or "").endswith("binary"):  # how Ruby may write a name with accents
        value = base64.b64decode(event.value).decode(errors="replace")
    elif event.value in _NULLS and not event.style:
        value = None
    else:
        value = event.value
    if event.anchor:
        anchors[event.anchor] = value
    return value


def _skip(events: Iterator[Any]) -> None:
    depth = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if not depth:
            return
