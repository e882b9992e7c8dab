"""Derive msweb.tsv.xz from the R package recommenderlab. See data/licences/msweb.md."""

import random
import subprocess
import warnings
from itertools import pairwise
from pathlib import Path

import rdata
from packages import PACKAGES, write_table

MIN_VISITS = 5


def conda_forge(name: str, version: str) -> Path:
    """Unpack a package without its dependencies, and return the root of its files."""
    root = PACKAGES / name
    if not root.is_dir():
        options = ["--yes", "--no-deps", "--channel", "conda-forge", "--prefix", str(root)]
        subprocess.run(["micromamba", "create", *options, f"{name}={version}"], check=True)
    return root


def main() -> None:
    library = conda_forge("r-recommenderlab", "1.0.7") / "lib/R/library/recommenderlab"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # R's sparse classes are unknown, but their slots load
        matrix = rdata.read_rda(library / "data/MSWeb.rda")["MSWeb"].data
    names = [name.strip() for name in matrix.itemInfo["labels"]]
    # Each user is one column of a compressed sparse matrix.
    columns = (matrix.data.i[start:stop] for start, stop in pairwise(matrix.data.p))
    users = [[names[page] for page in pages] for pages in columns if len(pages) >= MIN_VISITS]
    rng = random.Random(0)
    for pages in users:
        rng.shuffle(pages)
    write_table("msweb.tsv.xz", users)


if __name__ == "__main__":
    main()
