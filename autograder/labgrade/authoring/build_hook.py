"""Fill a course's wheel and sdist with the handout's files, which hold nothing of the staff's.

Hatchling loads this by its path, which the course's pyproject.toml gives.
"""

import sys
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_CONTENT = "labgrade/content"


class HandoutHook(BuildHookInterface):
    """Names every file of a wheel or an sdist. An editable install needs none."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Tell hatchling where each file goes."""
        self._scratch = TemporaryDirectory()
        if version == "editable":
            return
        sys.path.insert(0, str(Path(self.root, "autograder")))
        from labgrade.authoring.handout import given_files
        from labgrade.model.course import WHEEL_PACKAGE_LIST, load_course

        course = load_course(Path(self.root))
        files = given_files(course)
        if self.target_name == "wheel":
            files[WHEEL_PACKAGE_LIST] = "\n".join(course.given_packages).encode()
            files = {_place_in_wheel(name, course.given_packages): files[name] for name in files}
        build_data["force_include"].clear()  # of what hatchling would add to an sdist by itself
        for name, content in files.items():
            path = Path(self._scratch.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            build_data["force_include"][str(path)] = name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove what was written for the build."""
        self._scratch.cleanup()


def _place_in_wheel(name: str, given_packages: Collection[str]) -> str:
    """Packages go at the top, where Python finds them, and all else inside the engine."""
    parts = PurePosixPath(name).parts
    packages = [("autograder", "labgrade"), *(("assignments", each) for each in given_packages)]
    if parts[:2] in packages:
        return "/".join(parts[1:])
    return f"{_CONTENT}/{name}"
