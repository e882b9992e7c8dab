"""What pip calls the packages that a course imports."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labgrade.model.course import Assignment

# course.toml's [pip] table adds to these, or replaces them.
_WELL_KNOWN = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_VERSION = r" *(?:[<>]=?|[=!~]=) *\d[\w.*]*"
_REQUIREMENT = re.compile(
    rf"([a-z\d_][\w.-]*)(?:\[[\w,-]+\])?(?:{_VERSION}(?:,{_VERSION})*)?", re.ASCII | re.IGNORECASE
)


def project_of(requirement: str) -> str:
    """Return the normalised name in `name[extra]>=1.2`, or "" if the text is not of that form."""
    match = _REQUIREMENT.fullmatch(requirement)
    if match is None:
        return ""
    return re.sub(r"[-_.]+", "-", match[1]).lower()


def import_name(name: str) -> str:
    """Return what imports a package that course.toml lists, perhaps by pip's name for it."""
    return next((known for known, project in _WELL_KNOWN.items() if project == name), name)


def pip_requirements(assignments: Iterable[Assignment]) -> dict[str, str]:
    """Return what pip must install for some assignments, by the name that course.toml lists."""
    requirements = {}
    for each in assignments:
        course = each.course
        listed = (*each.imports, *course.packages)
        # On PyPI, these names would be a stranger's packages.
        present = {"labgrade", *course.given_packages, *sys.stdlib_module_names}
        for name in listed:
            top, dot, _ = name.partition(".")
            if top not in present and not (dot and top in listed):
                requirements[name] = course.pip.get(name) or _WELL_KNOWN.get(name, name)
    return requirements
