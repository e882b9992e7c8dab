"""Choose how workers are started."""

import os
import sys
from collections.abc import Sequence

from labgrade.course import Limits
from labgrade.errors import Fault
from labgrade.worker.process import Launcher, preload


def make_launcher(imports: Sequence[str], limits: Limits, *, confined: bool) -> Launcher:
    """Call this before reading any secret: a forked worker starts with this process's memory."""
    if confined and sys.platform != "linux":
        raise Fault("Confined grading needs Linux. docs/security.md has a container recipe.")
    if not confined and (sys.platform != "linux" or os.environ.get("LABGRADE_WORKERS") == "spawn"):
        from labgrade.worker.spawn import Spawner

        spawner = Spawner(imports)
        spawner.start()  # it does its imports while this process does the same
        preload(imports)
        return spawner
    preload(imports)
    from labgrade.worker.fork import Forker

    if not confined:
        return Forker(limits, None)
    from labgrade.worker.confine import Confinement

    return Forker(limits, Confinement())
