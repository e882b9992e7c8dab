"""Find a student's written answers by where they stand, since front ends drop cell ids."""

import re
from collections.abc import Sequence

from labgrade.model.notebook import Cell
from labgrade.model.result import Answer

PLACEHOLDER = "YOUR ANSWER HERE"
QUESTION = re.compile(r"^#+ *(Question \d+)\b.*", re.MULTILINE)


def written_answers(cells: Sequence[Cell], released: Sequence[Cell]) -> tuple[Answer, ...]:
    landmarks = {_first_line(cell) for cell in released} - {PLACEHOLDER, ""}
    answers = []
    for asked, blank in zip(released, released[1:], strict=False):
        if blank.source.strip() == PLACEHOLDER and (heading := QUESTION.search(asked.source)):
            parts = _under(heading[1], asked, cells, landmarks)
            parts = parts or [cell.source for cell in cells if cell.id == blank.id]
            text = "\n\n".join(parts).replace(PLACEHOLDER, "").strip()
            question = asked.source[heading.end() :].strip()
            answers.append(Answer(heading[0].lstrip("# "), question, text))
    return tuple(answers)


def _under(number: str, asked: Cell, cells: Sequence[Cell], landmarks: set[str]) -> list[str]:
    """Collect what was added to the question's cell, and the cells up to the next given one."""
    for index, cell in enumerate(cells):
        if cell.kind != "code" and number in QUESTION.findall(cell.source):
            parts = [cell.source.partition(asked.source.strip())[2]]
            for following in cells[index + 1 :]:
                if _first_line(following) in landmarks:
                    break
                parts.append(following.source)
            return parts
    return []


def _first_line(cell: Cell) -> str:
    return cell.source.strip().partition("\n")[0].strip()
