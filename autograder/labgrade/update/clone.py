"""Take a handout from the repository that a course folder was cloned from.

git is never asked to merge or to check out, so it never touches a file of the student's.
"""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from labgrade.model.errors import Refusal
from labgrade.update.handout import Handout, WorkedIn, split_handout

_UNFINISHED = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
_DELETED = "000000"  # the mode that git gives a file that is gone


class Clone:
    """A course folder that is the top of a git repository."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def fetch(self) -> Fetched | None:
        """Fetch the staff's newest commit. Return None if the repository has no remote."""
        remotes = self.git("remote").split()
        if not remotes:
            return None
        self._require_no_merge()
        branch = self.ask("symbolic-ref", "--short", "HEAD")
        tracked = self.ask("config", f"branch.{branch}.remote")
        choices = [each for each in ("upstream", tracked, "origin") if each in remotes]
        remote, wanted = (choices or remotes)[0], "HEAD"
        if remote == tracked:
            wanted = self.git("config", f"branch.{branch}.merge")
        self.git("fetch", "--quiet", remote, wanted)
        commit = self.git("rev-parse", "FETCH_HEAD")
        return Fetched(self, remote, commit, base=self.ask("merge-base", "HEAD", commit))

    def git(self, *arguments: str, text: str = "", index: Path | None = None) -> str:
        """Return what a git command prints, given `text` as input and perhaps another index."""
        return os.fsdecode(self.git_bytes(*arguments, text=text, index=index)).rstrip("\r\n")

    def git_bytes(self, *arguments: str, text: str = "", index: Path | None = None) -> bytes:
        """Like `git`, for output that is not text."""
        environment = dict(os.environ)
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        done = subprocess.run(
            ["git", *arguments],
            cwd=self._root,
            env=environment,
            input=os.fsencode(text),
            capture_output=True,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise Refusal(
                f"`git {arguments[0]}` failed. Run the update again once it works.\n{said}"
            )
        return done.stdout

    def ask(self, *arguments: str) -> str:
        """Like `git`, for a question to which failing is the answer "none"."""
        try:
            return self.git(*arguments)
        except Refusal:
            return ""

    def _require_no_merge(self) -> None:
        folder = Path(self.git("rev-parse", "--absolute-git-dir"))
        if any((folder / name).exists() for name in _UNFINISHED) or self.git("ls-files", "-u"):
            raise Refusal(
                "git is in the middle of a merge. Undo it, as `git status` says (after a "
                "`git pull`, with `git merge --abort`), and run the update again."
            )


@dataclass(frozen=True)
class Fetched:
    """A commit of the staff's."""

    clone: Clone
    remote: str
    commit: str
    base: str  # the last commit that the student's branch shares with it, or ""

    def handout(self) -> Handout | None:
        """Return the commit's notebooks and the files that it changes, or None if it is not new."""
        zipped = self.clone.git_bytes("archive", "--format=zip", "-0", self.commit)
        with ZipFile(BytesIO(zipped)) as archive:
            files = {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}
        try:
            whole = split_handout(files, f"The git remote '{self.remote}'")
        except WorkedIn as refusal:
            raise Refusal(
                f"{refusal} If it is your own repository, name the staff's with "
                "`git remote add upstream ADDRESS`. If not, tell the staff."
            ) from None
        if self.commit == self.base:
            return None
        changes = self._changes()
        return replace(
            whole,
            files={name: content for name, content in whole.files.items() if name in changes},
            withdrawn=tuple(name for name in changes if changes[name].startswith(_DELETED)),
        )

    def record(self) -> None:
        """Bring the branch up to the commit, as a pull does, committing nobody's work."""
        if self.commit == self.base:
            return
        git = self.clone.git
        head = git("rev-parse", "HEAD")
        edited = git("diff-index", "--cached", "--name-only", "-z", self.base or self.commit)
        own = [name for name in edited.split("\0") if name.endswith(".ipynb")]
        changes = self._changes()
        entries = "".join(f"{changes[name]}\t{name}\0" for name in changes if name not in own)
        git("update-index", "-z", "--index-info", text=entries)
        commit = self.commit
        if head != self.base:
            commit = self._merge_commit(head, entries)
        git("update-ref", "-m", "labgrade update", "HEAD", commit, head)

    def _changes(self) -> dict[str, str]:
        """Return the new mode and object of each file that staff have changed."""
        commits = self.base or "HEAD", self.commit
        fields = self.clone.git("diff-tree", "-r", "-z", "--no-renames", *commits).split("\0")
        changes = {}
        for record, name in zip(fields[::2], fields[1::2], strict=False):
            _, mode, _, content, _ = record.split()
            # If staff began a new history, a file that it lacks may be the student's own.
            if self.base or mode != _DELETED or name.startswith("autograder/"):
                changes[name] = f"{mode} {content}"
        return changes

    def _merge_commit(self, head: str, entries: str) -> str:
        git = self.clone.git
        with TemporaryDirectory() as folder:
            index = Path(folder, "index")  # not the student's, where they may have staged files
            git("read-tree", head, index=index)
            git("update-index", "-z", "--index-info", text=entries, index=index)
            tree = git("write-tree", index=index)
        author = []
        if not self.clone.ask("var", "GIT_COMMITTER_IDENT"):
            author = ["-c", "user.name=labgrade", "-c", "user.email="]
        parents = ["-p", head, "-p", self.commit]
        return git(*author, "commit-tree", *parents, "-m", "Take the staff's update", tree)
