"""Keep the files that an update replaces, and the releases that a later update will need."""

from __future__ import annotations

import itertools
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from labgrade.model.documents import write_atomically
from labgrade.model.notebook import stamp_in
from labgrade.update.notebook import Document, parse, serialise


class Backups:
    """A hidden folder, since the grader looks in every other."""

    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / ".backups"

    def releases(self, assignment: str) -> list[Document]:
        """Return the kept releases of an assignment's notebook."""
        paths = sorted((self._folder / "releases" / assignment).glob("*.ipynb"))
        return [parse(str(path), path.read_bytes()) for path in paths]

    def keep_release(self, assignment: str, release: Document) -> None:
        """Keep a notebook as it was released, unless it is kept already."""
        path = self._folder / "releases" / assignment / f"{stamp_in(release)}.ipynb"
        if not path.exists():
            self._write(path, serialise(release))

    def replace_files(self, files: Mapping[str, bytes], remove: Iterable[str] = ()) -> Path | None:
        """Write and remove files, by their paths from the root. Return where the old ones are.

        Nothing changes until every copy is on disk, and then each file changes in one step. So a
        kill or a full disk leaves each file whole, as it was or as it should be.
        """
        remove = list(remove)
        backup = self._back_up([*files, *remove])
        drafts = {name: self._folder / "drafts" / str(number) for number, name in enumerate(files)}
        for name, draft in drafts.items():
            self._write(draft, files[name])
            (self._root / name).parent.mkdir(parents=True, exist_ok=True)
        for name, draft in drafts.items():
            draft.replace(self._root / name)
        for name in remove:
            _remove(self._root / name)
        if drafts:
            shutil.rmtree(self._folder / "drafts")
        return backup

    def _back_up(self, names: Iterable[str]) -> Path | None:
        existing = [name for name in names if (self._root / name).exists()]
        if not existing:
            return None
        today = time.strftime("%Y-%m-%d")
        folders = (self._folder / f"{today}-{number}" for number in itertools.count(1))
        backup = next(folder for folder in folders if not folder.exists())
        for name in existing:
            self._write(backup / name, (self._root / name).read_bytes())
        return backup

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        ignore = self._folder / ".gitignore"
        if not ignore.exists():
            write_atomically(ignore, b"*\n")
        write_atomically(path, content)


def _remove(path: Path) -> None:
    """Remove a file, and its folder too if only bytecode is left there."""
    path.unlink()
    if all(each.name == "__pycache__" for each in path.parent.iterdir()):
        shutil.rmtree(path.parent)
