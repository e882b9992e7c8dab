"""Find an assignment's notebook, and its helpers, among whatever was uploaded."""

from __future__ import annotations

import hashlib
import re
import tokenize
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

from labgrade.model.course import Assignment, Course
from labgrade.model.errors import Fault, Refusal
from labgrade.model.manifest import Manifest, load_manifest
from labgrade.model.notebook import Notebook
from labgrade.submission.files import (
    ADVICE,
    ZIP_START,
    File,
    Folder,
    TooLarge,
    Upload,
    folder_on_disk,
)
from labgrade.submission.helpers import find_helpers, is_course_test
from labgrade.submission.notebook import (
    cells_to_run,
    looks_like_notebook,
    looks_like_script,
    read_notebook,
    read_script,
    share_of_code_limit,
)
from labgrade.submission.program import Program
from labgrade.submission.text import decode_head

MAX_COPIES = 200
MAX_CHARACTERS_IN_COPIES = 4_000_000  # of code and helpers, counting what they share once

_IMPORT_LINE = re.compile(r"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)
_NOTEBOOK_ENDINGS = (".ipynb", ".ipynb.json", ".ipynb.txt")
_BACKUP_ENDINGS = ("~", ".bak", ".orig", ".old", ".tmp")

Reader = Callable[[str, IO[bytes]], Notebook]


@dataclass(frozen=True)
class Submission:
    """The notebook or script that is graded, with all that belongs to it."""

    file: File
    notebook: Notebook
    manifest: Manifest
    helpers: Mapping[str, str]  # source by POSIX path, relative to the notebook
    suffix: str = ".ipynb"  # or ".py": what the file is, whatever it is called
    other_copies: tuple[File, ...] = ()  # those that are filled in too, and are not graded
    notes: tuple[str, ...] = ()  # for the student, on the files that were passed over

    @cached_property
    def program(self) -> Program:
        """Its code, as the grader runs it."""
        return Program(cells_to_run(self.notebook.cells), self.manifest, self.helpers)

    @cached_property
    def started(self) -> bool:
        """Whether any exercise has been worked on."""
        return any(map(self.program.started, self.manifest.names))

    def packed(self, name: str) -> dict[str, bytes]:
        """Return the files to hand in, by path, with the notebook first and called `name`."""
        files = {name + self.suffix: self.file.content}
        for path, source in self.helpers.items():
            files.setdefault(path, _encoded(source))
        return files


def find_submission(path: Path, assignment: Assignment, *, alone: bool = False) -> Submission:
    """Choose what to grade in a file, folder or zip, or raise a `Refusal` that says why not.

    A single file brings the helpers beside it, unless it is `alone`.
    """
    with Upload(path) as upload:
        search = _Search(upload, path, assignment, alone)
        for group in _candidates(upload):
            for file, read in group:
                search.examine(file, read)
            if any(copy.started for copy in search.copies):
                break
        return search.submission()


def identify(path: Path, course: Course) -> list[Assignment]:
    """Return the assignments that have a notebook under `path`, or raise a `Refusal` if none do."""
    owners = []
    with Upload(path) as upload:
        for group in _candidates(upload):
            for file, read in group:
                try:
                    upload.count_as_read(file)
                    owners.append(owner_of(_read(file, read), course))
                except Refusal as refusal:
                    upload.problems.append(str(refusal))
    if any(owners):
        return [assignment for assignment in course.assignments if assignment in owners]
    if upload.problems:
        raise Refusal(upload.problems[0])
    raise Refusal(
        f"{path.name} holds no notebook of this course. Give the path of your .ipynb file."
    )


def owner_of(
    notebook: Notebook, course: Course, likely: Assignment | None = None
) -> Assignment | None:
    """Return the assignment whose exercises it defines, since names and metadata do not survive.

    `likely` wins a tie, and wins outright if most of its exercises are there.
    """
    code = notebook.code
    names = set(re.findall(r"\b(?:def|class)[ \t]+(\w+)", code))
    names.update(re.findall(r"\w+", " ".join(_IMPORT_LINE.findall(code))))
    assigned = set(re.findall(r"^(\w+)[ \t]*[:=,]", code, re.MULTILINE))

    def share(assignment: Assignment) -> float:
        try:
            manifest = load_manifest(assignment)
        except Fault:  # not released yet
            return 0
        found = names.intersection(manifest.answers) | (assigned & manifest.values)
        return len(found) / len(manifest.answers)

    if likely and share(likely) > 0.5:
        return likely
    best = max(course.assignments, key=lambda each: (share(each), each == likely))
    if share(best):
        return best
    return next((each for each in course.assignments if f'checker("{each.name}")' in code), None)


@dataclass(frozen=True)
class _Copy:
    """What choosing needs to know of one copy. Several whole ones might not fit in memory."""

    file: File
    read: Reader
    started: bool
    digest: bytes  # of its code
    helper_paths: frozenset[str]  # within the upload


class _Search:
    """Reads the candidates of one upload, one at a time, and then chooses among them."""

    def __init__(self, upload: Upload, path: Path, assignment: Assignment, alone: bool) -> None:
        self._upload, self._path, self._assignment, self._alone = upload, path, assignment, alone
        self._manifest = load_manifest(assignment)
        self.copies: list[_Copy] = []
        self._unreadable: dict[File, str] = {}
        self._wrong_notebooks: list[str] = []
        self._sources: set[str] = set()
        self._latest: Submission | None = None  # so that the usual one copy is read only once

    def examine(self, file: File, read: Reader) -> None:
        """Record a file as a copy of the assignment, or as a reason why there is none."""
        self._latest = None
        try:
            self._upload.count_as_read(file)
            notebook = _read(file, read)
        except TooLarge:
            raise
        except Refusal as refusal:
            if read is read_notebook or file.suffix == ".py":
                self._unreadable[file] = str(refusal)
            return
        owner = owner_of(notebook, self._assignment.course, self._assignment)
        if owner == self._assignment:
            self._unreadable.pop(file, None)  # a script that is called .ipynb
            self._add_copy(self._with_helpers(file, read, notebook), read)
        elif read is read_notebook:
            self._wrong_notebooks.append(_wrong_notebook(file, owner, self._assignment))

    def submission(self) -> Submission:
        """Return the copy to grade, with notes on the rest."""
        problems = [*self._upload.problems, *self._unreadable.values()]
        if not self.copies:
            nothing = _nothing_found(self._upload.files, self._assignment)
            raise Refusal([*problems, *self._wrong_notebooks, nothing][0])
        chosen = _choose(self.copies, self._assignment)
        others = [copy for copy in self.copies if copy is not chosen]
        if chosen.started:
            others = [copy for copy in others if str(copy.file.path) not in chosen.helper_paths]
        notes = [f"Passed over a file: {problem}" for problem in problems[:3]]
        if others:
            passed_over = _listing(copy.file for copy in others)
            notes.append(f"Graded {chosen.file.path}, and not {passed_over}.")
        if self._latest is None or self._latest.file is not chosen.file:
            self._latest = None  # before another is read
            notebook = _read(chosen.file, chosen.read)
            self._latest = self._with_helpers(chosen.file, chosen.read, notebook)
        code = [cell for cell in self._latest.notebook.cells if cell.kind == "code"]
        left_out = set(code) - set(cells_to_run(code))
        if left_out:
            labels = ", ".join([cell.label for cell in code if cell in left_out][:5])
            notes.append(f"Not run, as the notebook has too much pasted into it: {labels}.")
        filled_in = tuple(copy.file for copy in others if copy.started)
        return replace(self._latest, other_copies=filled_in, notes=tuple(notes))

    def _add_copy(self, found: Submission, read: Reader) -> None:
        # Each different cell and helper is parsed once, and then stays in memory.
        self._sources.update(cell.source for cell in cells_to_run(found.notebook.cells))
        self._sources.update(found.helpers.values())
        if self.copies and self._is_full():
            raise TooLarge(f"The upload has too many copies of the notebook. {ADVICE}")
        digest = hashlib.sha256(found.notebook.code.encode(errors="replace")).digest()
        paths = frozenset(str(found.file.path.parent / path) for path in found.helpers)
        self.copies.append(_Copy(found.file, read, found.started, digest, paths))
        self._latest = found

    def _is_full(self) -> bool:
        code = "\n".join(self._sources)
        return (
            len(self.copies) >= MAX_COPIES
            or len(code) > MAX_CHARACTERS_IN_COPIES
            or share_of_code_limit(code) > 1
        )

    def _with_helpers(self, file: File, read: Reader, notebook: Notebook) -> Submission:
        is_lone_file = file.depth == 0 and not self._path.is_dir()

        def is_excluded(entry: File | Folder) -> bool:
            if isinstance(entry, Folder):
                return is_lone_file and _holds_work(entry, self._assignment.course)
            return entry.path == file.path

        code = "\n".join(cell.source for cell in cells_to_run(notebook.cells))
        if not is_lone_file:
            helpers = find_helpers(self._upload.folder_of(file), code, is_excluded)
        elif self._alone:
            helpers = {}
        else:
            helpers = find_helpers(folder_on_disk(self._path.parent), code, is_excluded)
        suffix = ".ipynb" if read is read_notebook else ".py"
        return Submission(file, notebook, self._manifest, helpers, suffix)


def _candidates(upload: Upload) -> Iterator[list[tuple[File, Reader]]]:
    """Yield the files that may be the work, each with its reader, in groups from the likeliest."""
    yield from _by_kind(upload.files)
    yield from _by_kind(upload.open_renamed_zips())


def _by_kind(files: Sequence[File]) -> Iterator[list[tuple[File, Reader]]]:
    notebooks: list[tuple[File, Reader]] = []
    scripts: list[tuple[File, Reader]] = []
    renamed_scripts: list[tuple[File, Reader]] = []
    for file in files:
        name, head = file.path.name.lower(), file.head()
        if looks_like_notebook(head):
            notebooks.append((file, read_notebook))
            continue
        if head.startswith(ZIP_START):
            continue
        if name.endswith(_NOTEBOOK_ENDINGS):  # read all the same, to say what is wrong with it
            notebooks.append((file, read_notebook))
        if is_course_test(decode_head(head)) or (name.startswith("test_") and b"def test" in head):
            continue
        if file.suffix == ".py":
            scripts.append((file, read_script))
        elif looks_like_script(head):
            renamed_scripts.append((file, read_script))
    return iter([notebooks, scripts, renamed_scripts])


def _read(file: File, read: Reader) -> Notebook:
    with file.open() as stream:
        return read(file.path.name, stream)


def _holds_work(folder: Folder, course: Course) -> bool:
    """Whether a filled-in notebook lies in it, which makes it some other student's folder."""
    for entry in folder.entries():
        if isinstance(entry, File) and looks_like_notebook(entry.head()):
            with suppress(Refusal, Fault):
                notebook = _read(entry, read_notebook)
                owner = owner_of(notebook, course)
                if owner and Submission(entry, notebook, load_manifest(owner), {}).started:
                    return True
    return False


def _choose(copies: Sequence[_Copy], assignment: Assignment) -> _Copy:
    released_names = (assignment.notebook.name, f"{assignment.name}.py")
    best = _prefer(copies, lambda copy: copy.started)
    best = _prefer(best, lambda copy: copy.file.path.name.lower() in released_names)
    best = _prefer(best, lambda copy: not copy.file.path.name.endswith(_BACKUP_ENDINGS))
    helper_paths = {path for copy in best for path in copy.helper_paths}
    best = _prefer(best, lambda copy: str(copy.file.path) not in helper_paths)
    # A zipped workspace also holds the older zips that `make submit` left in it.
    depth = min(copy.file.depth for copy in best)
    best = _prefer(best, lambda copy: copy.file.depth == depth)
    if best[0].started and len({copy.digest for copy in best}) > 1:
        raise Refusal(
            f"There are different filled-in copies: {_listing(copy.file for copy in best)}. "
            f"Keep only the one to be graded, or give it alone the name {assignment.notebook.name}."
        )
    return best[0]


def _prefer(copies: Sequence[_Copy], is_better: Callable[[_Copy], bool]) -> Sequence[_Copy]:
    """Return the better copies, or all of them if none is."""
    return [copy for copy in copies if is_better(copy)] or copies


def _encoded(source: str) -> bytes:
    """Return a helper's bytes, in the encoding that its first lines declare."""
    lines = iter(source.encode().splitlines(keepends=True))
    encoding, _ = tokenize.detect_encoding(lambda: next(lines, b""))
    return source.encode(encoding)


def _wrong_notebook(file: File, owner: Assignment | None, wanted: Assignment) -> str:
    what = f"is the notebook for {owner.name}" if owner else "has none of this course's exercises"
    return f"{file.path.name} {what}, but this is {wanted.name}. Use {wanted.notebook.name}."


def _nothing_found(files: Sequence[File], assignment: Assignment) -> str:
    seen = f"only {_listing(files)}" if files else "no files"
    return (
        f"There is no notebook for {assignment.name}: found {seen}. "
        f"The grader needs {assignment.notebook.name} itself, on its own or in a zip."
    )


def _listing(files: Iterable[File]) -> str:
    names = [str(file.path)[-120:] for file in files]
    listing = ", ".join(names[:5])
    if len(names) > 5:
        listing += f" and {len(names) - 5} more"
    return listing
