"""Find a student's written answers by where they stand, since front ends drop cell ids.

An answer runs from its question to the next text that the release gave. The search goes line by
line, because students type into a question's own cell and exports merge neighbouring cells.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from labgrade.model.notebook import Cell
from labgrade.model.result import Answer
from labgrade.submission.text import PICTURE_CUT

PLACEHOLDER = "YOUR ANSWER HERE"
QUESTION = re.compile(r"^#+ *(Question \d+)\b.*", re.MULTILINE)
MAX_ANSWER_PICTURE_CHARACTERS = 8_000_000  # of base64, which is 6 MB of pictures

_PICTURE_LEFT_OUT = (
    "[A picture was left out. An answer can hold 6 MB of pictures, and a notebook 9 MB.]"
)
_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,[A-Za-z0-9+/=~]*"
    r"""|attachment:(?P<name>[\w-]+(?=\))|[^\n"<>]{1,200}?\.[A-Za-z]{3,4}(?=[)>"'\s]|\Z))"""
)
# Such as "## Question 2" and "**Q2:** ...", but not "**Question 2** showed that ...".
_ANY_HEADING = re.compile(
    r"\s*(?:#+|\*\*|__) *[*_]*(?:question|q) ?(\d+)[*_ ]*(?:[^\w*, ']|$)", re.IGNORECASE
)
_DISTINCTIVE_WORDS = 5  # a line as long as this does not recur by chance
_COMPARED_CHARACTERS = 1_000


def written_answers(cells: Sequence[Cell], released: Sequence[Cell]) -> tuple[Answer, ...]:
    """Return an answer for each question of the release, empty where nothing was written.

    Its text is the student's markdown, with pasted pictures as data: URIs.
    """
    questions = _questions(released)
    collector = _Collector(questions)
    for cell in cells:
        collector.read(cell)
    return tuple(Answer(each.title, each.text, collector.answer(each)) for each in questions)


@dataclass(frozen=True, eq=False)
class _Question:
    number: int
    title: str
    text: str
    cell: Cell
    answer_id: str
    earlier: Sequence[Cell]  # the release's cells before the question
    later: Sequence[Cell]  # and after its answer

    @cached_property
    def lines(self) -> list[tuple[str, str]]:
        """Each line of its cell that is not blank, with the line's words."""
        return [(line, _words(line)) for line in self.cell.source.split("\n") if line.strip()]

    @cached_property
    def words(self) -> str:
        """The words of its cell, with a space on both sides of each."""
        return f" {' '.join(words for _, words in self.lines)} "


def _questions(released: Sequence[Cell]) -> list[_Question]:
    questions = []
    for index, (asked, blank) in enumerate(zip(released, released[1:], strict=False)):
        heading = QUESTION.search(asked.source)
        if heading and blank.source.strip() == PLACEHOLDER:
            question = _Question(
                number=int(heading[1].removeprefix("Question ")),
                title=heading[0].lstrip("# "),
                text=asked.source[heading.end() :].strip(),
                cell=asked,
                answer_id=blank.id,
                earlier=released[:index],
                later=released[index + 2 :],
            )
            questions.append(question)
    return questions


class _AnswerLines:
    """What stands under a question, wherever that appears, without the question's own text."""

    def __init__(self, question: _Question) -> None:
        self.question = question
        self.cells: list[tuple[Cell, list[str]]] = []  # each with the lines that it adds
        self._question_cell: Cell | None = None
        self._unseen: Counter[str] = Counter()  # the question's lines, by their words

    def expect_question(self, cell: Cell) -> None:
        """Leave the question out of this cell's next lines."""
        self._question_cell = cell
        self._unseen = Counter(words for _, words in self.question.lines)

    def add(self, cell: Cell, line: str) -> None:
        """Take the next line, less whatever part of it was given."""
        if not self.cells or self.cells[-1][0] is not cell:
            self.cells.append((cell, []))
        if cell is self._question_cell and line.strip():
            own = self._without_question(line)
            if not own:
                return
            line = own
        self.cells[-1][1].append(line.replace(PLACEHOLDER, ""))

    def drop_last_heading(self) -> None:
        """Drop a heading with nothing under it, which belongs to the given text that follows."""
        lines = self.cells[-1][1] if self.cells else []
        while lines and not lines[-1].strip():
            lines.pop()
        if lines and re.match("#+ ", lines[-1]) and self.cells[-1][0].kind != "code":
            lines.pop()

    def _without_question(self, line: str) -> str:
        words = _words(line)
        if self._unseen[words] > 0:  # only once, as an answer may quote it
            self._unseen[words] -= 1
            return ""
        if words == f"question {self.question.number}":
            return ""
        if self._unseen.total() and _is_distinctive(words) and f" {words} " in self.question.words:
            return ""  # its lines were broken in other places
        for asked, asked_words in self.question.lines:
            if line.startswith(asked) and self._unseen[asked_words] > 0:
                self._unseen[asked_words] -= 1
                return line.removeprefix(asked).lstrip()
        return line


class _Ending:
    """Recognises the given cells that follow a question's answer."""

    def __init__(self, question: _Question) -> None:
        prose = [cell for cell in question.later if cell.kind != "code"]
        self._code_ids = {cell.id for cell in question.later if cell.kind == "code"} - {""}
        # An added cell may start as a copy of an earlier experiment.
        self._code_starts = _first_lines(question.later) - _first_lines(question.earlier)
        self._cell_starts = _first_lines(prose) - {PLACEHOLDER, ""}
        self._lines = {line for line in self._cell_starts if line.startswith("#")}
        for cell in question.later[:1]:  # all of the next one, whose first line may be edited
            lines = map(str.strip, cell.source.split("\n"))
            self._lines.update(line for line in lines if _is_distinctive(_words(line)))
        self._lines.update(line for line in self._cell_starts if _is_distinctive(_words(line)))

    def is_cell(self, cell: Cell) -> bool:
        """Whether the answer ends above this cell."""
        if cell.kind == "code":
            return cell.id in self._code_ids or _first_line(cell) in self._code_starts
        return _first_line(cell) in self._cell_starts

    def is_line(self, line: str) -> bool:
        """Whether the answer ends above this line."""
        return line.strip() in self._lines


class _Collector:
    """Reads a notebook from the top, and files each line under the question that is open."""

    def __init__(self, questions: Sequence[_Question]) -> None:
        self._by_number = {each.number: each for each in questions}
        self._by_title = {_words(each.title): each for each in questions}
        self._by_id = {each.cell.id: each for each in questions if each.cell.id}
        self._by_answer_id = {each.answer_id: each for each in questions if each.answer_id}
        self._by_line = {
            words: each for each in questions for _, words in each.lines if _is_distinctive(words)
        }
        self._endings = {each: _Ending(each) for each in questions}
        self._answers = {each: _AnswerLines(each) for each in questions}
        self._open: _AnswerLines | None = None

    def read(self, cell: Cell) -> None:
        """Take the notebook's next cell."""
        if cell.id in self._by_id:
            self._start(self._by_id[cell.id], cell)
        elif cell.id in self._by_answer_id:
            self._open = self._answers[self._by_answer_id[cell.id]]
        elif self._open and self._endings[self._open.question].is_cell(cell):
            self._open = None
        for line in cell.source.split("\n"):
            if self._open or line:
                self._read_line(cell, line)

    def answer(self, question: _Question) -> str:
        """Return all that was filed under a question."""
        pictures = _Pictures()
        parts = [
            pictures.resolved("\n".join(lines).strip("\n").rstrip(), cell)
            for cell, lines in self._answers[question].cells
        ]
        if pictures.left_out:
            parts.append(_PICTURE_LEFT_OUT)
        return "\n\n".join(part for part in parts if part).strip()

    def _read_line(self, cell: Cell, line: str) -> None:
        question = self._started_by(cell, line)
        if question:
            self._start(question, cell)
        elif self._open and self._endings[self._open.question].is_line(line):
            if not line.startswith("#"):
                self._open.drop_last_heading()
            self._open = None
        if self._open:
            self._open.add(cell, line)

    def _started_by(self, cell: Cell, line: str) -> _Question | None:
        """Return the question that this line is the heading of, or else the first that is left."""
        words = _words(line)
        if words in self._by_title:
            return self._by_title[words]
        if cell.kind == "code":
            return None
        heading = _ANY_HEADING.match(line[:_COMPARED_CHARACTERS])
        question = self._by_number.get(int(heading[1])) if heading else self._by_line.get(words)
        if question is None:
            return None
        if not heading and self._answers[question].cells:
            return None
        if self._open and question.number < self._open.question.number:
            return None  # an answer may well refer back
        return question

    def _start(self, question: _Question, cell: Cell) -> None:
        self._open = self._answers[question]
        self._open.expect_question(cell)


class _Pictures:
    """Writes one answer's pictures as data: URIs, as far as there is room."""

    def __init__(self) -> None:
        self.left_out = False
        self._room = MAX_ANSWER_PICTURE_CHARACTERS

    def resolved(self, text: str, cell: Cell) -> str:
        """Return text from the cell, with its attachments written in place."""
        attachments = dict(cell.attachments)

        def written_out(match: re.Match[str]) -> str:
            name = match["name"]
            if name is None:
                return self._if_there_is_room(match[0])
            uri = attachments.get(name) or attachments.get(unquote(name))
            return self._if_there_is_room(uri) if uri else match[0]

        return _PICTURE.sub(written_out, text)

    def _if_there_is_room(self, uri: str) -> str:
        if len(uri) > self._room or PICTURE_CUT in uri:
            self.left_out = True
            return ""
        self._room -= len(uri)
        return uri


def _words(line: str) -> str:
    """Return a line without its markup and case, or as it is if it has no words."""
    start = line[:_COMPARED_CHARACTERS]
    return " ".join(re.findall(r"[^\W_]+", start.lower())) or start.strip()


def _is_distinctive(words: str) -> bool:
    return words.count(" ") + 1 >= _DISTINCTIVE_WORDS


def _first_line(cell: Cell) -> str:
    return cell.source[:_COMPARED_CHARACTERS].strip().partition("\n")[0].strip()


def _first_lines(cells: Sequence[Cell]) -> set[str]:
    return set(map(_first_line, cells))
