"""Fill the wheel and the sdist with the handout's files, which hold nothing of the staff's."""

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
            listing = Path(self._scratch.name, WHEEL_PACKAGE_LIST)
            listing.write_bytes("\n".join(course.given_packages).encode())
            files[WHEEL_PACKAGE_LIST] = listing
            packages = {"labgrade", *course.given_packages}
            files = {_place_in_wheel(name, packages): path for name, path in files.items()}
        build_data["force_include"].update({str(path): name for name, path in files.items()})

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove what was written for the build."""
        self._scratch.cleanup()


def _place_in_wheel(name: str, packages: Collection[str]) -> str:
    """Packages go at the top, where Python finds them, and all else inside the engine."""
    folder, *inside = PurePosixPath(name).parts
    if folder in ("autograder", "assignments") and inside[0] in packages:
        return "/".join(inside)
    return f"{_CONTENT}/{name}"
