"""What the derivation scripts share: unpack a Debian package, write a table."""

import lzma
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

DATA = Path(__file__).resolve().parents[1]
PACKAGES = DATA.parent / "build" / "packages"


def debian(name: str) -> Path:
    """Download a package without installing it, and return the root of its files."""
    folder = PACKAGES / name
    if not (folder / "root").is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", name], cwd=folder, check=True)
        subprocess.run(["dpkg", "-x", *folder.glob("*.deb"), "root"], cwd=folder, check=True)
    return folder / "root"


def write_table(name: str, rows: Iterable[Sequence[object]]) -> None:
    """Write rows in the form that `labkit.files.read_table` reads."""
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    (DATA / name).write_bytes(lzma.compress(text.encode(), preset=9 | lzma.PRESET_EXTREME))
