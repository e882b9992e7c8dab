"""Give each student one seat, and say whatever staff should know about who is who."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from labgrade.classroom.entries import Entry, Student


@dataclass(frozen=True)
class Seat:
    key: str  # unique in the class
    student: Student
    entry: Entry  # the submission that counts
    remarks: tuple[str, ...]

    @property
    def partners(self) -> list[str]:
        return [each.name for each in self.entry.students if each is not self.student]

    @property
    def page(self) -> str:
        """The feedback page's path. The hash keeps namesakes apart on any file system."""
        plain = unicodedata.normalize("NFKD", self.student.name).encode("ascii", "ignore").decode()
        words = "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:40] or "student"
        digest = hashlib.sha256(self.key.encode()).hexdigest()
        return f"feedback/{words}-{digest[:10]}.html"


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def seat_students(entries: Sequence[Entry]) -> list[Seat]:
    """Only an email, or else an id with the same name, makes two submitters one student."""
    handed_in: dict[str, list[tuple[Student, Entry]]] = defaultdict(list)
    for entry in sorted(entries, key=_order):
        for number, student in enumerate(entry.students):
            by_id = student.sid and f"{student.sid}/{folded(student.name)}"
            key = folded(student.email) or by_id or f"{entry.path.name!a}/{number}"
            handed_in[key].append((student, entry))
    names = Counter(folded(each[-1][0].name) for each in handed_in.values())
    sids = Counter(each[-1][0].sid for each in handed_in.values())
    seats = []
    for key, (*earlier, (student, entry)) in handed_in.items():
        remarks = [entry.remark]
        for who, other in earlier:
            alias = f" as {who.name}" * (who.name != student.name)
            remarks.append(f"Also handed in {other.name}{alias}; the latest counts.")
        if names[folded(student.name)] > 1:
            remarks.append("Another row has the same name.")
        if student.sid and sids[student.sid] > 1:
            remarks.append("Another row has the same id.")
        seats.append(Seat(key, student, entry, tuple(filter(None, remarks))))
    return sorted(seats, key=lambda seat: (folded(seat.student.name), seat.key))


def _order(entry: Entry) -> tuple[float, int, str]:
    """Gradescope's numbers grow with time, so they settle a tie."""
    return entry.submitted.timestamp() if entry.submitted else 0, len(entry.name), entry.name
