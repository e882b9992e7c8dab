"""Install exactly the conda-forge files that a list names: install_conda_packages.py LIST PREFIX

setup.sh runs this on the system's Python, so it imports nothing of labgrade. No versions are
solved for, so a later change to the channel's index changes nothing.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler

CHANNEL = "conda-forge"


def install(lines: list[str], prefix: Path) -> None:
    """Install the file on each line, given as "SUBDIR/FILE SHA256". A wrong digest is an error."""
    records = [_record(*line.split()) for line in lines if line and not line.startswith("#")]
    # After one download fails the others still write, and that must not hide its error.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        client = rattler.Client.default_client()  # which retries
        asyncio.run(
            rattler.install(records, prefix, Path(cache), show_progress=False, client=client)
        )


def _record(path: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file = path.split("/")
    name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    channel = rattler.Channel(CHANNEL).base_url
    return rattler.RepoDataRecord(package, file, channel + path, channel)


if __name__ == "__main__":
    install(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines(), Path(sys.argv[2]))
