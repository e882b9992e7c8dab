"""Choose how workers are started."""

import os
import sys
from collections.abc import Sequence

from labgrade.model.course import Course
from labgrade.model.errors import Fault
from labgrade.sandbox.host.process import Launcher, preload


def make_launcher(imports: Sequence[str], course: Course, *, confined: bool) -> Launcher:
    """Call this before reading any secret: a forked worker starts with this process's memory."""
    if confined and sys.platform != "linux":
        raise Fault("Confined grading needs Linux. docs/security.md has a container recipe.")
    for folder in course.given_packages.values():
        if str(folder.parent) not in sys.path:  # the course need not be installed
            sys.path.append(str(folder.parent))
    if not confined and (sys.platform != "linux" or os.environ.get("LABGRADE_WORKERS") == "spawn"):
        from labgrade.sandbox.host.spawn import Spawner

        spawner = Spawner(imports)
        spawner.start()  # it does its imports while this process does the same
        preload(imports)
        return spawner
    preload(imports)
    from labgrade.sandbox.host.fork import Forker

    if not confined:
        return Forker(course.limits, None)
    from labgrade.sandbox.host.confine import Confinement

    return Forker(course.limits, Confinement(course))
