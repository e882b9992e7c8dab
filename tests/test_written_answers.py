"""A written answer is found, whole, however it was typed or exported."""

import json
from dataclasses import replace

import pytest
from exports import EXPORTERS
from support import ROOT, Notebook

from labgrade.model.notebook import Cell
from labgrade.submission.notebook import read_notebook, read_script
from labgrade.submission.questions import PLACEHOLDER, written_answers


def markdown(text):
    return Cell("markdown", text)


HEADING, QUESTION = "### Question 1: why?", "Say why the mean is lost.\nA sentence will do here."
EXPERIMENT = Cell("code", "if check.ready('centre'):\n    plot()", id="plot")
ASKED = Cell("markdown", f"{HEADING}\n{QUESTION}", id="asked-1")
BLANK = Cell("markdown", PLACEHOLDER, id="answer-1")
NEXT = Cell("markdown", "## Next\nNow we turn to the variance.", id="next")
ASKED_2 = Cell("markdown", "### Question 2: how?\nSay how.", id="asked-2")
BLANK_2 = replace(BLANK, id="answer-2")
LAST = Cell("code", "if check.ready('centre'):\n    train()", id="last")
RELEASED = [EXPERIMENT, ASKED, BLANK, NEXT, ASKED_2, BLANK_2, LAST]

TYPED = {
    "nothing": ([ASKED, BLANK, NEXT], ""),
    "in its cell": ([ASKED, replace(BLANK, source="Because."), NEXT], "Because."),
    "under the placeholder": ([ASKED, markdown(f"{PLACEHOLDER}\nBecause."), NEXT], "Because."),
    "in a code cell": ([ASKED, BLANK, Cell("code", "# Because."), NEXT], "# Because."),
    "in a raw cell": ([ASKED, Cell("raw", "Because."), NEXT], "Because."),
    "in two cells": ([ASKED, markdown("Because."), markdown("So."), NEXT], "Because.\n\nSo."),
    "under the question": ([markdown(f"{ASKED.source}\n\nBecause."), NEXT], "Because."),
    "on the question's line": ([markdown(f"{ASKED.source} Because."), BLANK, NEXT], "Because."),
    "inside the question": (
        [markdown(ASKED.source.replace("lost.", "lost.\nBecause.")), BLANK, NEXT],
        "Because.",
    ),
    "over the question": ([replace(ASKED, source="Because."), BLANK, NEXT], "Because."),
    "under the heading again": ([ASKED, markdown(f"{HEADING}\nBecause."), NEXT], "Because."),
    "under a short heading": ([ASKED, markdown("**Question 1**\nBecause."), NEXT], "Because."),
    "beside a short heading": ([ASKED, markdown("**Q1:** Because."), NEXT], "**Q1:** Because."),
    "in a heading": ([ASKED, markdown("## Because."), NEXT], "## Because."),
    "in a copy of the question": ([ASKED, markdown(f"{ASKED.source}\nBecause."), NEXT], "Because."),
    "nothing but such a copy": ([ASKED, ASKED, BLANK, NEXT], ""),
    "quoting the question": (
        [ASKED, markdown("> Say why the mean is lost.\n\nBecause."), NEXT],
        "> Say why the mean is lost.\n\nBecause.",
    ),
    "with the heading in bold": (
        [markdown(f"**Question 1: why?**\n{QUESTION}"), markdown("Because."), NEXT],
        "Because.",
    ),
    "with the heading deleted": ([markdown(QUESTION), markdown("Because."), NEXT], "Because."),
    "with the question wrapped again": (
        [markdown(f"{HEADING}\n{QUESTION.replace(chr(10), ' ')}"), BLANK, NEXT],
        "",
    ),
    "with the question deleted": ([replace(BLANK, source="Because."), NEXT], "Because."),
    "with the next heading edited": (
        [ASKED, markdown("Because."), markdown(NEXT.source.replace("Next", "Done"))],
        "Because.",
    ),
    "in the next cell": ([ASKED, BLANK, markdown(f"Because.\n\n{NEXT.source}")], "Because."),
    "all in one cell": ([markdown(f"{ASKED.source}\nBecause.\n{NEXT.source}")], "Because."),
    "around an experiment": (
        [ASKED, markdown("Because."), replace(EXPERIMENT, id=""), markdown("So."), NEXT],
        f"Because.\n\n{EXPERIMENT.source}\n\nSo.",
    ),
    "at the end": ([*RELEASED, markdown("# Answers\n## Question 1\nBecause.")], "Because."),
    "with repeated paragraphs": (
        [ASKED, markdown("Yes."), markdown("And?"), markdown("Yes."), NEXT],
        "Yes.\n\nAnd?\n\nYes.",
    ),
    "ending in a heading": ([ASKED, markdown(f"# Because.\n\n{NEXT.source}")], "# Because."),
}


@pytest.mark.parametrize("case", TYPED)
def test_an_answer_is_found_wherever_it_was_typed(case):
    cells, text = TYPED[case]
    first, second = written_answers(cells, RELEASED)
    assert (first.title, first.question, first.text) == ("Question 1: why?", QUESTION, text)
    assert second.text == ""


def test_an_answer_may_refer_to_another_question():
    one, two = "Because.\n**Question 2** says more.", "**Question 1** showed it."
    cells = [ASKED, markdown(one), NEXT, ASKED_2, markdown(two), LAST]
    assert [answer.text for answer in written_answers(cells, RELEASED)] == [one, two]


def test_answers_that_share_a_cell_are_told_apart():
    cells = [*RELEASED, markdown("## Question 1\nBecause.\n## Question 2\nLike so.")]
    assert [answer.text for answer in written_answers(cells, RELEASED)] == ["Because.", "Like so."]


def picture(size):
    return "data:image/png;base64," + "A" * size


def answer_in(source, **cell):
    """Return the answer in a saved notebook whose first answer's cell is as given."""
    cells = [{"cell_type": each.kind, "source": each.source} for each in RELEASED]
    cells[2].update(source=source, **cell)
    notebook = read_notebook("a.ipynb", json.dumps({"cells": cells}).encode())
    return written_answers(notebook.cells, RELEASED)[0].text


@pytest.mark.parametrize("size", [20_000, 7_000_000])
def test_a_pasted_picture_keeps_the_text_around_it(size):
    text = f"See ![image.png]({picture(size)}) So it is.\n\nAnd more."
    assert answer_in(text) == text


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("image.png", "![plot](attachment:image.png)"),
        ("Screen Shot (2) at 9.41.png", "![](attachment:Screen%20Shot%20(2)%20at%209.41.png)"),
        ("my plot.jpeg", '![](<attachment:my plot.jpeg> "title")'),
        ("5d1c-4e", "![](attachment:5d1c-4e)"),
        ("image.png", '<img src="attachment:image.png" width="300">'),
    ],
)
def test_an_attachment_is_written_in_place(name, use):
    found = answer_in(f"{use} So.", attachments={name: {"image/png": ["AAAA\n", "AAAA"]}})
    before, _, after = found.partition(picture(8))
    assert before + "attachment:" == use[: use.index(":") + 1]
    assert after.endswith(" So.") and use.endswith(after.removesuffix(" So."))
    assert "attachment" not in found


@pytest.mark.parametrize("size", [9_000_000, 30_000_000])
def test_a_picture_past_the_limit_is_left_out_and_the_text_is_not(size):
    found = answer_in(f"Before ![a]({picture(size)}) after.")
    assert found.startswith("Before ![a]() after.\n\n[A picture was left out.")


def test_showing_one_attachment_many_times_stays_within_the_limit():
    attachments = {"a.png": {"image/png": "A" * 1_500_000}}
    found = answer_in("![](attachment:a.png) " * 100 + "So.", attachments=attachments)
    assert found.count("data:image") == 5
    assert "So.\n\n[A picture was left out." in found


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("path", sorted(ROOT.glob("assignments/*/*.ipynb")), ids=lambda p: p.stem)
def test_an_exported_script_keeps_each_answer(path, export):
    blank = Notebook(json.loads(path.read_bytes()))
    released = read_notebook(path.name, bytes(blank)).cells
    first = f'## Mine\nIt\'s $\\nu$, "so".\n\n- one\n  - two\n\n![a]({picture(20_000)}) After.'
    notebook = blank.answer("answer-1", first).answer("answer-3", "Short.")
    cells = read_script("mine.py", export(notebook).encode()).cells
    assert [answer.text for answer in written_answers(cells, released)] == [first, "", "Short."]
