"""Measure and remove what a worker has written."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable

from labgrade.model.errors import Fault

MAX_DISK_BYTES = 50_000_000
_BYTES_PER_FILE = 4096
_MIN_FREE_BYTES = 1_000_000


def require_free_space() -> None:
    """Raise `Fault` if the disk that workers write to is full."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
        raise Fault(f"The disk that holds {folder} is full. Free some space, and grade again.")


def exceeds_limit(paths: Iterable[str]) -> bool:
    """Whether these files and folders hold more than a worker may write."""
    queue, size = list(paths), 0
    while queue and size <= MAX_DISK_BYTES:
        path = queue.pop()
        try:
            size += max(os.lstat(path).st_size, _BYTES_PER_FILE)
            queue.extend(entry.path for entry in os.scandir(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:  # a folder made so that it cannot be measured
            return True
    return size > MAX_DISK_BYTES


def remove(path: str) -> None:
    """Remove a file or folder, whatever a worker has made of it."""
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Unlike shutil, these cope with folders that are unreadable, or thousands deep.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], check=False)
