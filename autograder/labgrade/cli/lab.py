"""`labgrade lab`: start JupyterLab, with terminals in which the course's commands work."""

from __future__ import annotations

import os
import sysconfig
from collections.abc import Sequence

from labgrade.cli.targets import course_folder
from labgrade.model.errors import Refusal

# What `make lab` passes on would make a `make` typed in a terminal behave as a part of it.
_FROM_MAKE = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "MAKEOVERRIDES", "A", "K", "FROM")
# It is no login shell, since one of those may reset PATH.
_SHELL_IN_FOLDER = ("/bin/sh", "-c", 'cd "$1" && exec "${SHELL:-/bin/sh}"', "sh")


def lab(options: Sequence[str]) -> None:
    """Serve the notebooks until stopped. Terminals have `labgrade`, and start by the Makefile."""
    root = course_folder().root
    for name in _FROM_MAKE:
        os.environ.pop(name, None)
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # this environment's kernel, before the user's own
    try:
        from jupyterlab.labapp import LabApp
    except ImportError:
        raise Refusal(
            'JupyterLab is not installed. Run `make lab`, or `pip install -e ".[lab]"`.'
        ) from None
    arguments = [str(root / "assignments")]
    if os.name == "posix":
        settings = {"shell_command": [*_SHELL_IN_FOLDER, str(root)]}
        arguments.append(f"--ServerApp.terminado_settings={settings!r}")
    LabApp.launch_instance([*arguments, *options])
