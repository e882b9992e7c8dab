"""The folders that students' code may read, and the one that it works in."""

import importlib.util
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labgrade.model.course import ENGINE, Course

_SYSTEM = """/lib /lib64 /usr/lib /usr/lib64 /usr/share /etc/ld.so.cache /etc/localtime
    /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu /dev/urandom /System /Library"""


def readable_paths(course: Course) -> tuple[Path, ...]:
    """Return those that exist, resolved. The course's root is never among them."""
    paths: list[str | Path] = [
        *_SYSTEM.split(),
        *(Path(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)),
        Path(sys.base_prefix, "share", "zoneinfo"),  # where conda keeps it
        os.path.dirname(os.__file__),
        *site.getsitepackages(),
        ENGINE,
        *course.given_packages.values(),
        course.data,
    ]
    for name in course.given_packages:  # an installed copy comes before the course's own
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            paths.append(Path(spec.origin).parent)
    # Packages may also be installed for one user, or on PYTHONPATH.
    for name in ("numpy", "torch", "IPython"):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            paths.append(Path(spec.origin).parents[1])
    return tuple(sorted({Path(path).resolve() for path in paths if os.path.exists(path)}))


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """Change the working folder for a while, as `contextlib.chdir` does from Python 3.11 on."""
    previous = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)
