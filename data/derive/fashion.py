"""Derive data/fashion.npy.xz from Debian's dataset-fashion-mnist."""

import gzip
import io
import lzma
import shutil

import numpy as np
from packages import DATA, debian

ROOT = debian("dataset-fashion-mnist")
CLASSES = 10


def read(source: str) -> np.ndarray:
    """Return one row for each image of a source split: its label, then its 784 pixels."""
    folder = ROOT / "usr/share/datasets/fashion-mnist"
    labels = gzip.decompress((folder / f"{source}-labels-idx1-ubyte.gz").read_bytes())[8:]
    pixels = gzip.decompress((folder / f"{source}-images-idx3-ubyte.gz").read_bytes())[16:]
    return np.column_stack(
        [np.frombuffer(labels, np.uint8), np.frombuffer(pixels, np.uint8).reshape(-1, 784)]
    )


def balanced(rows: np.ndarray, count: int) -> np.ndarray:
    """Take the first images of each class in turn, so that every prefix is balanced too."""
    by_class = [rows[rows[:, 0] == label][: count // CLASSES] for label in range(CLASSES)]
    return np.stack(by_class, axis=1).reshape(count, -1)


def main() -> None:
    # 12,000 training rows, 1,000 validation rows, 2,000 test rows.
    rows = np.concatenate([balanced(read("train"), 13_000), balanced(read("t10k"), 2_000)])
    array = io.BytesIO()
    np.save(array, rows)
    (DATA / "fashion.npy.xz").write_bytes(lzma.compress(array.getvalue()))
    notice = ROOT / "usr/share/doc/dataset-fashion-mnist/copyright"
    shutil.copyfile(notice, DATA / "licences" / "fashion-mnist.txt")


if __name__ == "__main__":
    main()
