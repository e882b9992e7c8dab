"""Find and read the course's data files."""

import lzma
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the data inside the package; a checkout has it at the top.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1] / "data"


def read_table(name: str) -> list[list[str]]:
    """Return the rows of an xz-compressed, tab-separated file in the data folder."""
    with lzma.open(DATA / name, "rt", encoding="utf-8") as lines:
        return [line.rstrip("\n").split("\t") for line in lines]
