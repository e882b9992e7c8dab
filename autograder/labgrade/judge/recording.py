"""expected.json: what the reference gave on each test, and how each known mistake behaves."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from labgrade.judge.diagnosis import KnownMistake
from labgrade.model.errors import Refusal
from labgrade.model.manifest import GENERATED
from labgrade.model.result import Evidence

_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float"}


@dataclass
class Recording:
    """The content of one expected.json."""

    # For each test's id, the values that `expect` saw, in order.
    values: dict[str, list[Any]] = field(default_factory=dict)
    mistakes: list[KnownMistake] = field(default_factory=list)

    def to_json(self) -> str:
        """Return the file's text. Each test and mistake has a line, so a diff shows what moved."""
        values = [_values_line(test, each) for test, each in self.values.items()]
        mistakes = [_dump(asdict(mistake)) for mistake in self.mistakes]
        parts = [
            _dump(GENERATED).removesuffix("}") + ",",
            '"values": {',
            ",\n".join(values),
            '}, "mistakes": [',
            ",\n".join(mistakes),
            "]}\n",
        ]
        return "\n".join(parts)


def load_recording(path: Path) -> Recording:
    """Read an expected.json. A missing or damaged one is empty, so that no test can run on it."""
    try:
        stored = json.loads(path.read_bytes(), object_hook=_decode_array)
        return Recording(stored["values"], [_mistake(**each) for each in stored["mistakes"]])
    except (OSError, ValueError, LookupError, TypeError):
        return Recording()


def _mistake(exercise: str, sentence: str, signature: dict[str, Any]) -> KnownMistake:
    evidence = {
        test: Evidence(**{**each, "sketch": tuple(each["sketch"])})
        for test, each in signature.items()
    }
    return KnownMistake(exercise, sentence, evidence)


def _values_line(test: str, values: list[Any]) -> str:
    try:
        return f"{_dump(test)}: {_dump(values)}"
    except TypeError as error:
        raise Refusal(f"{test}: {error}. Use a probe that returns numbers.") from None


def _dump(value: Any) -> str:
    return json.dumps(value, default=_encode_array, separators=(",", ":"))


def _encode_array(array: Any) -> dict[str, Any]:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in _TYPES:
        raise TypeError(f"{array!r} is not plain real data, so it cannot be recorded")
    flat = array.ravel().tolist()
    if array.dtype.kind == "f":
        digits = 8 if array.itemsize <= 4 else 12
        flat = [float(f"{each:.{digits}g}") for each in flat]
    return {"$": _TYPES[array.dtype.kind], "shape": array.shape, "flat": flat}


def _decode_array(stored: dict[str, Any]) -> Any:
    if "$" not in stored:
        return stored
    dtype = {"bool": np.bool_, "int": np.int64, "float": np.float64}[stored["$"]]
    return np.array(stored["flat"], dtype).reshape(stored["shape"])
