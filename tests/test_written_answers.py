"""A written answer is found, whole, however it was typed or exported."""

import pytest

from labgrade.model.notebook import Cell
from labgrade.submission.questions import PLACEHOLDER, written_answers

ASKED = Cell("markdown", "### Question 1: why?\nSay why.")
BLANK = Cell("markdown", PLACEHOLDER, id="answer-1")
NEXT = Cell("markdown", "## Next")


@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ([ASKED, BLANK, NEXT], ""),
        ([ASKED, Cell("markdown", "Because."), NEXT], "Because."),
        ([ASKED, Cell("markdown", f"{PLACEHOLDER}\nBecause."), NEXT], "Because."),
        ([ASKED, BLANK, Cell("code", "# Because."), NEXT], "# Because."),
        ([Cell("markdown", f"{ASKED.source}\n\nBecause."), NEXT], "Because."),
        ([Cell("markdown", "Because.", id="answer-1"), NEXT], "Because."),
        ([ASKED, Cell("markdown", "Because."), Cell("markdown", "So."), NEXT], "Because.\n\nSo."),
    ],
)
def test_a_written_answer_is_found_wherever_it_was_typed(cells, text):
    (answer,) = written_answers(cells, [ASKED, BLANK, NEXT])
    assert (answer.title, answer.question, answer.text) == ("Question 1: why?", "Say why.", text)
