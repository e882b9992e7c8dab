"""List each student once, with the submission that counts, and find students by what staff type."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labgrade.classroom.records import Student, SubmissionRecord, folded, make_student
from labgrade.model.errors import Refusal
from labgrade.report.text import clean


@dataclass(frozen=True)
class RosterEntry:
    """A student, the submission that counts for them, and what staff should know of either."""

    student: Student
    submission: SubmissionRecord
    remarks: tuple[str, ...]

    @property
    def partners(self) -> list[str]:
        """The names of the others in the student's group."""
        return [other.name for other in self.submission.students if other != self.student]


class Roster:
    """The students who handed in any of the submissions, in order of name.

    Work that staff added outside an export counts over the export's. Otherwise the latest counts.
    """

    def __init__(self, submissions: Sequence[SubmissionRecord]) -> None:
        self._entries = _entries(submissions)
        self._by_submission = defaultdict(list)
        self._by_label = defaultdict(list)
        for entry in self._entries:
            student, name = entry.student, entry.submission.name
            self._by_submission[name].append(entry)
            for label in {
                _label(text) for text in (student.name, student.email, student.sid, name)
            }:
                self._by_label[label].append(entry)
        self._by_label.pop("", None)

    def __iter__(self) -> Iterator[RosterEntry]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, who: str, place: str) -> list[Student]:
        """Return the student with an email, id or name, or the group that made a submission.

        Text that fits several students is refused, with `place` to say where it was typed.
        """
        matches = self._by_submission.get(who) or self._by_label.get(_label(who), [])
        if len(matches) > 1 and who not in self._by_submission:
            choices = " or ".join(match.student.email or match.submission.name for match in matches)
            raise Refusal(f"{place}: '{who}' could be several students. Write {choices}.")
        return [match.student for match in matches]


def students_named(who: str, roster: Roster) -> tuple[Student, ...]:
    """Return whoever --student stands for, or a new student with that email or name."""
    who = clean(" ".join(who.split()), 300)
    if not who:
        raise Refusal("--student needs an email, an id or a name.")
    known = roster.find(who, "--student")
    if known:
        return tuple(known)
    email = who if "@" in who else ""
    return (make_student(who, email, "", folded(who)),)


def _entries(submissions: Sequence[SubmissionRecord]) -> list[RosterEntry]:
    handed_in: dict[str, list[tuple[Student, SubmissionRecord]]] = defaultdict(list)
    for submission in sorted(submissions, key=_precedence):
        for student in submission.students:
            handed_in[student.key].append((student, submission))
    students = [work[-1][0] for work in handed_in.values()]
    names = Counter(folded(student.name) for student in students)
    sids = Counter(student.sid for student in students)

    entries = []
    for *earlier, (student, submission) in handed_in.values():
        remarks = [submission.remark]
        for alias, other in earlier:
            if alias.name == student.name:
                remarks.append(f"Also handed in {other.name}, which does not count.")
            else:
                remarks.append(
                    f"Also handed in {other.name} as {alias.name}, which does not count."
                )
        if names[folded(student.name)] > 1:
            remarks.append("Another row has the same name.")
        if student.sid and sids[student.sid] > 1:
            remarks.append("Another row has the same id.")
        entries.append(RosterEntry(student, submission, tuple(filter(None, remarks))))
    return sorted(entries, key=lambda entry: (folded(entry.student.name), entry.student.key))


def _precedence(submission: SubmissionRecord) -> tuple[int, float, int, str]:
    """Sort the submission that counts last. Those that tie stay in the order of the record."""
    if submission.origin != "export":
        return 2, 0, 0, ""
    rank = 0 if submission.superseded else 1
    time = submission.submitted.timestamp() if submission.submitted else 0
    return rank, time, len(submission.name), submission.name  # Gradescope's numbers grow with time


def _label(text: str) -> str:
    return folded(text).lstrip("'")  # as copied from grades.csv, which marks text in this way
