"""Find and read the course's data files."""

import lzma
from pathlib import Path

# A wheel carries the data with the rest of the course; a checkout has it at the top.
DATA = Path(__file__).parents[1] / "labgrade" / "content" / "data"
if not DATA.is_dir():
    DATA = Path(__file__).parents[2] / "data"


def read_table(name: str) -> list[list[str]]:
    """Return the rows of an xz-compressed, tab-separated file in the data folder."""
    with lzma.open(DATA / name, "rt", encoding="utf-8") as lines:
        return [line.rstrip("\n").split("\t") for line in lines]
