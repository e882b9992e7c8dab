"""Read the submission_metadata.yml of Gradescope's export.

It holds every test's output for every attempt, which can be hundreds of megabytes. So it is
streamed, and those parts are dropped. Values stay text, or the id 0123 would be read as octal.
"""

from __future__ import annotations

import base64
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from labgrade.model.documents import dig
from labgrade.model.errors import Refusal
from labgrade.platforms.gradescope.metadata import moment

METADATA = "submission_metadata.yml"
_UNUSED = ("tests", "output", "leaderboard")
_NULLS = ("", "~", "null", "Null", "NULL")
_ADVICE = "Export the submissions from Gradescope again."


def read_metadata(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each submission's name and record. Keys lose the colon of Ruby's symbols."""
    with path.open("rb") as stream:
        events = yaml.parse(stream, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        anchors: dict[str, Any] = {}
        try:
            for event in events:
                if isinstance(event, yaml.MappingStartEvent):
                    for name, record in _pairs(events, anchors):
                        if not isinstance(record, dict):
                            raise Refusal(f"{METADATA}: '{name}' is not a submission. {_ADVICE}")
                        yield name, record
                elif isinstance(event, yaml.SequenceStartEvent | yaml.ScalarEvent):
                    raise Refusal(f"{METADATA} does not list submissions by name. {_ADVICE}")
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{METADATA}:{mark.line + 1}" if mark else METADATA
            problem = getattr(error, "problem", None) or "it is not UTF-8 text"
            raise Refusal(f"{place}: this is not valid YAML: {problem}. {_ADVICE}") from None


def timestamp(value: Any) -> datetime | None:
    """Ruby writes `2027-02-01 08:00:00.000000000 Z`, which only YAML's own grammar reads."""
    text = str(dig(value, "utc") or value)  # Rails wraps some times together with their zone
    try:
        return moment(yaml.safe_load(f"--- {text}"))
    except (yaml.YAMLError, ValueError):
        return None


def _pairs(events: Iterator[Any], anchors: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    while not isinstance(event := next(events), yaml.MappingEndEvent):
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
        while not isinstance(item := next(events), yaml.SequenceEndEvent):
            value.append(_value(item, events, anchors))
    elif (event.tag or "").endswith("binary"):  # how Ruby may write a name with accents
        value = base64.b64decode(event.value).decode(errors="replace")
    else:
        value = None if event.value in _NULLS and not event.style else event.value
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
