"""Find the Python files that a notebook may use, by one rule wherever the notebook lies.

A `.py` file below the notebook's folder is a helper if every part of its path is named, word for
word, in the notebook's code or in another helper. That covers `import util.ops`, `%run ops.py`,
`sys.path.append("src")` and any other way to load a file, and leaves all other folders unlisted.
Code that imports a computed name is taken to name every file beside it.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from importlib.util import decode_source
from pathlib import Path

from labgrade.model.errors import Refusal
from labgrade.submission.files import MB, File, Folder, folder_on_disk
from labgrade.submission.notebook import MAX_CODE_LINES, MAX_CODE_TOKENS, share_of_code_limit

MAX_HELPER_BYTES = 2 * MB  # for all of a notebook's helpers together

_IMPORTS_A_COMPUTED_NAME = re.compile(r"""\b(import_module|__import__)\((?!["'][\w.]+["'][,)])""")
_STAFF_FOLDERS = {"solutions", "autograder", "build"}  # when they lie beside a course.toml


def helpers_in(folder: Path, code: str) -> dict[str, str]:
    """Return the helpers of a notebook that runs in `folder`, as `find_helpers` does."""
    return find_helpers(folder_on_disk(folder), code)


def find_helpers(
    folder: Folder, code: str, is_excluded: Callable[[File | Folder], bool] = lambda entry: False
) -> dict[str, str]:
    """Return the source of each helper of `code`, by its POSIX path from `folder`.

    `is_excluded` is asked about each named file and folder before it is opened. A helper that
    cannot be read raises an ImportError that says why, and so costs only the exercises that use it.
    """
    named = _NamedEntries()
    named.add_text(code)
    beside = list(folder.entries())
    if _IMPORTS_A_COMPUTED_NAME.search(code):
        named.add_text(" ".join(entry.path.stem for entry in beside if isinstance(entry, File)))
    named.add_entries(beside)
    helpers = {}
    room = MAX_HELPER_BYTES
    code_share = share_of_code_limit(code)
    while named.ready:
        entry = named.ready.popleft()
        if is_excluded(entry):
            continue
        if isinstance(entry, Folder):
            named.add_entries(entry.entries())
            continue
        path = str(entry.path.relative_to(folder.path))
        if entry.size > room:
            helpers[path] = _failing_import(
                f"{path} is past the limit of {MAX_HELPER_BYTES // MB} MB for all of your .py "
                "files. Remove pasted data."
            )
            continue
        room -= entry.size
        source = _source_of(entry)
        if is_course_test(source):
            continue
        share = share_of_code_limit(source)
        if code_share + share > 1:
            helpers[path] = _failing_import(
                f"{path} takes your code past the limit of {MAX_CODE_LINES:,} lines or "
                f"{MAX_CODE_TOKENS:,} words and symbols. Remove pasted data and unused code."
            )
            continue
        code_share += share
        helpers[path] = source
        named.add_text(source)
    return dict(sorted(helpers.items()))


def is_course_test(source: str) -> bool:
    """Whether this is the source of a course's public or hidden tests."""
    return "labgrade.testing" in source and "\n@exercise(" in source


class _NamedEntries:
    """Moves a file or folder to `ready` as soon as all the words of its name have been seen.

    Each entry waits for one word at a time, so the work is linear in the text and the names.
    """

    def __init__(self) -> None:
        self.ready: deque[File | Folder] = deque()
        self._seen: set[str] = set()
        self._waiting: dict[str, list[tuple[File | Folder, list[str]]]] = defaultdict(list)

    def add_text(self, text: str) -> None:
        for word in _words(text):
            self._seen.add(word)
            for entry, words in self._waiting.pop(word, []):
                self._advance(entry, words)

    def add_entries(self, entries: Iterable[File | Folder]) -> None:
        by_name = {entry.path.name: entry for entry in entries}
        for name, entry in by_name.items():
            if isinstance(entry, Folder):
                is_staffs = "course.toml" in by_name and name.lower() in _STAFF_FOLDERS
                if _words(name) and not is_staffs:
                    self._advance(entry, _words(name))
            elif name == "__init__.py":
                self.ready.append(entry)
            elif entry.suffix == ".py" and _words(entry.path.stem):
                self._advance(entry, _words(entry.path.stem))

    def _advance(self, entry: File | Folder, words: list[str]) -> None:
        while words and words[-1] in self._seen:
            words.pop()
        if words:
            self._waiting[words[-1]].append((entry, words))
        else:
            self.ready.append(entry)


def _words(text: str) -> list[str]:
    # macOS stores an accented letter as two characters.
    return re.findall(r"\w+", unicodedata.normalize("NFC", text))


def _source_of(file: File) -> str:
    try:
        return decode_source(file.content)
    except Refusal as refusal:
        return _failing_import(str(refusal))
    except (SyntaxError, ValueError, LookupError):
        return _failing_import(f"{file.path.name} is not UTF-8 text. Save it again as UTF-8.")


def _failing_import(reason: str) -> str:
    return f"raise ImportError({reason!r})"
