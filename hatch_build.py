"""Fill the wheel and the sdist with the handout's files, which hold nothing of the staff's."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_IN_WHEEL = {
    "autograder/labgrade/": "labgrade/",
    "assignments/labkit/": "labkit/",
    "data/": "labkit/data/",
    "": "labgrade/content/",
}


class HandoutHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        sys.path[:0] = [str(root / "autograder"), str(root / "assignments")]
        from labgrade.authoring.handout import given_files
        from labgrade.model.course import load_course

        for name, path in given_files(load_course(root)).items():
            prefix = next(prefix for prefix in _IN_WHEEL if name.startswith(prefix))
            in_wheel = _IN_WHEEL[prefix] + name.removeprefix(prefix)
            build_data["force_include"][str(path)] = (
                in_wheel if self.target_name == "wheel" else name
            )
