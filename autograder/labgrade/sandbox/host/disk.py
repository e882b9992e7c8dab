"""Measure and remove what a worker has written."""

import os
import subprocess
from collections.abc import Iterable

MAX_DISK_BYTES = 50_000_000
_BYTES_PER_FILE = 4096


def too_much(paths: Iterable[str]) -> bool:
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
    try:
        os.rmdir(path)
    except OSError:
        # Unlike shutil, these cope with folders that are unreadable, or thousands deep.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], check=False)
