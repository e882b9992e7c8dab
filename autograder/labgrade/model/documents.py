"""Read nested data that may lack any key, and write a file so that no reader sees half of it."""

from pathlib import Path
from typing import Any


def dig(value: Any, *keys: str) -> Any:
    """Return `value[key][key]...`, or None where a key is missing or a level is no dict."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one whole."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
