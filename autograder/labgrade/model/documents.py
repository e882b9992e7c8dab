"""Read nested data that may lack any key, and write a file so that no reader sees half of it."""

import io
import zipfile
from collections.abc import Mapping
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


def write_zip(path: Path, files: Mapping[str, bytes]) -> None:
    """Write a zip in one step. The same files give the same bytes, and scripts are executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            mode = 0o100755 if content.startswith(b"#!") else 0o100644
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, or the mode is ignored
            entry.external_attr = mode << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, buffer.getvalue())
