"""A student's work is carried into a new release of the notebook, whatever either side changed."""

import json
import random

import nbformat
import pytest
from desk import GRIDWORLD, as_released, blank, solved, with_answers, without_ids
from support import Notebook

from labgrade.model.manifest import load_manifest
from labgrade.model.notebook import cells_of, stamp_in
from labgrade.submission.questions import written_answers
from labgrade.update.cells import NOTE_TITLE
from labgrade.update.notebook import merge_notebook

STUB = '''def scale(x, factor):
    """Multiply x by the factor."""
    size = len(x)
    # YOUR CODE HERE
    raise NotImplementedError()'''
ANSWER = STUB.partition("    # YOUR")[0] + "    return [x[i] * factor * UNIT for i in range(size)]"
BLANK = "md: YOUR ANSWER HERE"
FIRST, SECOND = "md: ### Question 1\nWhy is it linear?", "md: ### Question 2\nWhat does 0 give?"
OLD = ["md: # Scaling and its uses", "UNIT = 1", STUB, 'check("scale")', FIRST, BLANK, "md: ## End"]


def notebook(sources):
    cells = [
        {"cell_type": "markdown", "source": text.removeprefix("md: "), "metadata": {}}
        if text.startswith("md: ")
        else {"cell_type": "code", "source": text, "metadata": {}}
        for text in sources
    ]
    return Notebook({**blank().document, "cells": cells})


def edited(sources, *changes):
    """Each change is some text of a cell and its replacement. `|` parts cells."""
    text = "|".join(sources)
    for old, new in changes:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text.split("|")


def merged(own, new, *known):
    result = merge_notebook(own.document, new.document, [each.document for each in known])
    document = json.loads(result.content)
    assert stamp_in(document) == stamp_in(new.document)
    assert len({cell["id"] for cell in document["cells"]}) == len(document["cells"])
    nbformat.validate(document)
    assert merge_notebook(document, new.document, []) is None
    return Notebook(document)


def sources(book):
    return [cell["source"] for cell in book.cells]


def update(own, new):
    old = as_released(notebook(OLD))
    result = merged(old.with_cells(notebook(own).cells), as_released(notebook(new)), old)
    prefixes = {"markdown": "md: ", "code": ""}
    return [prefixes[cell["cell_type"]] + cell["source"] for cell in result.cells]


ANSWERED = (STUB, ANSWER)
WRITTEN = ("YOUR ANSWER HERE", "Because sums scale.")
DOCSTRING = ("Multiply x by the factor.", "Multiply each item by the factor.")


@pytest.mark.parametrize(
    "student, staff",
    [
        pytest.param([ANSWERED], [DOCSTRING], id="an answer under a new docstring"),
        pytest.param([ANSWERED], [("len(x)", "len(list(x))")], id="a given line just above it"),
        pytest.param([("UNIT = 1", "UNIT = 2")], [DOCSTRING], id="an edit to a given cell"),
        pytest.param([("UNIT = 1", "UNIT = 1\nMINE = 2")], [("UNIT = 1", "UNIT = 1.0")], id="both"),
        pytest.param([("md: # Scal", "import os|md: # Scal")], [("uses", "use")], id="a top cell"),
        pytest.param([("|check", "|print(1)|md: A note|check")], [DOCSTRING], id="added cells"),
        pytest.param([('|check("scale")', "")], [DOCSTRING], id="a deleted cell"),
        pytest.param([ANSWERED], [('|check("scale")', "")], id="a withdrawn cell"),
        pytest.param([ANSWERED], [("|check", "|md: Now test it.|check")], id="a new cell"),
        pytest.param([WRITTEN], [("Why is it linear?", "Give a proof.")], id="a new wording"),
        pytest.param([WRITTEN], [(FIRST, "md: ## Discussion\nProve that.")], id="all new words"),
        pytest.param(
            [("linear?", "linear?\n\nSums scale.")], [("Why is", "How is")], id="in the question"
        ),
        pytest.param(
            [WRITTEN],
            [("md: ### Question 1", f"{SECOND.replace('2', '1')}|{BLANK}|md: ### Question 2")],
            id="a question before the answered one",
        ),
        pytest.param(
            [(BLANK, "Sums scale.|md: And so on.")], [("Why is", "How is")], id="in a code cell"
        ),
        pytest.param(
            [("|UNIT = 1", ""), ("## End", "## End|UNIT = 1")],
            [("UNIT = 1", "UNIT = 1.0")],
            id="a cell that the student moved",
        ),
        pytest.param(
            [ANSWERED],
            [("|UNIT = 1", ""), ("md: # Scal", "UNIT = 1|md: # Scal")],
            id="a cell that staff moved",
        ),
    ],
)
def test_both_sides_changes_are_made(student, staff):
    own = edited(OLD, *student)
    assert update(own, edited(OLD, *staff)) == edited(own, *staff)


@pytest.mark.parametrize(
    "student, staff",
    [
        pytest.param([("by the factor", "as asked")], [DOCSTRING], id="the same line"),
        pytest.param([], [("size = ", "length = ")], id="a variable is renamed"),
        pytest.param([], [("x, factor", "x, gain")], id="an argument is renamed"),
        pytest.param([], [("len(x)", "len(x)\n    raise NotImplementedError()")], id="a new stub"),
        pytest.param([(ANSWER, "def scale(*a): return 0")], [DOCSTRING], id="it is rewritten"),
        pytest.param([(ANSWER, "from mine import scale")], [DOCSTRING], id="it is imported"),
    ],
)
def test_an_answer_that_a_change_could_break_stays_whole_beside_the_new_text(student, staff):
    own, new = edited(OLD, ANSWERED, *student), edited(OLD, *staff)
    result = update(own, new)
    (note,) = [text for text in result if NOTE_TITLE in text]
    assert note.startswith("md: ") and new[2] in note
    assert [text for text in result if text != note] == own


@pytest.mark.parametrize("replacement, more", [("|ONE = 1", ["ONE = 1"]), ("", [])])
def test_a_withdrawn_name_stays_while_an_answer_reads_it(replacement, more):
    own, new = edited(OLD, ANSWERED), edited(OLD, ("|UNIT = 1", replacement))
    assert sorted(update(own, new)) == sorted(own + more)
    assert update(edited(OLD, WRITTEN), new) == edited(new, WRITTEN)


def test_an_answer_to_a_withdrawn_exercise_is_kept():
    own = edited(OLD, ANSWERED)
    assert update(own, edited(OLD, (f"|{STUB}", ""))) == own


def test_text_that_both_changed_keeps_both():
    result = update(edited(OLD, ("linear?", "linear? Sums scale.")), edited(OLD, ("Why", "How")))
    assert result[4] == "md: ### Question 1\nHow is it linear?\n\nWhy is it linear? Sums scale."


def revised(book):
    """Return the next release, in which staff have touched every kind of cell."""
    book = Notebook(book.document)
    for cell in book.cells:
        for old, new in [(" the ", " THE "), ("START = 7", "START = 7 + 0")]:
            cell["source"] = cell["source"].replace(old, new, 1)
    return as_released(book)


def answers_in(book):
    return [each.text for each in written_answers(cells_of(book.document), cells_of(NEW.document))]


NEW = revised(blank())


@pytest.mark.parametrize("own", [solved(), without_ids(solved())], ids=["Jupyter", "no ids"])
def test_a_whole_solved_notebook(own):
    result = merged(own, NEW, blank())
    stubs = set(load_manifest(GRIDWORLD).names)
    assert [cell["id"] for cell in result.cells] == [cell["id"] for cell in NEW.cells]
    for got, new, old, mine in zip(*map(sources, (result, NEW, blank(), solved())), strict=True):
        written = set(mine.split("\n")) - set(old.split("\n"))
        given = set(new.split("\n")) - (set(old.split("\n")) - set(mine.split("\n")))
        assert set(got.split("\n")) == written | given
    assert any(" THE " in result.source(name) for name in stubs)
    assert answers_in(result) == [solved().source(f"answer-{n}").strip() for n in (1, 2, 3)]


def test_outputs_pictures_and_the_kernel_are_kept():
    own = with_answers("rollout").answer("answer-1", "![](attachment:a.png) \ud83d")
    output = {"output_type": "stream", "name": "stdout", "text": ["passed"]}
    own.cells[own.index("rollout")].update(outputs=[output], execution_count=3)
    own.cells[own.index("answer-1")]["attachments"] = {"a.png": {"image/png": "AAAA"}}
    own.document["metadata"]["kernelspec"]["name"] = "mine"
    result = merged(own, NEW, blank())
    assert result.cells[result.index("rollout")]["outputs"] == [output]
    assert result.cells[result.index("answer-1")] == own.cells[own.index("answer-1")]
    assert result.document["metadata"]["kernelspec"]["name"] == "mine"


def test_with_no_stamp_an_up_to_date_notebook_is_left_alone():
    own = without_ids(solved().with_cells(solved().cells[1:]))
    assert merge_notebook(own.document, blank().document, [blank().document]) is None


def test_with_its_release_unknown_given_cells_are_told_by_their_ids():
    result = merged(with_answers("rollout"), NEW)
    given = [cell["source"] for cell in NEW.cells if not cell["metadata"] and cell["id"] != "setup"]
    assert [text for text in sources(result) if text in given] == given
    assert result.source("rollout") == solved().source("rollout")


@pytest.mark.parametrize("known", [[blank()], []], ids=["known release", "unknown release"])
@pytest.mark.parametrize("seed", range(10))
def test_random_edits_lose_no_line_that_the_student_wrote(seed, known):
    draw = random.Random(seed)

    def scrambled(book, mark):
        cells = Notebook(book.document).cells
        for number in range(25):
            index, line = draw.randrange(len(cells)), f"# {mark} {number}"
            lines = cells[index]["source"].split("\n")
            match draw.choice(["edit", "edit", "add", "delete", "move", "copy"]):
                case "edit":
                    start = draw.randrange(len(lines) + 1)
                    lines[start : start + draw.randrange(3)] = [line]
                    cells[index]["source"] = "\n".join(lines)
                case "add":
                    cells.insert(index, {"cell_type": "code", "metadata": {}, "source": line})
                case "delete":
                    del cells[index]
                case "move":
                    cells.insert(draw.randrange(len(cells)), cells.pop(index))
                case "copy":
                    cells.insert(index, dict(cells[index]))
        return book.with_cells(cells)

    own = scrambled(solved(), "student")
    if seed % 2:
        own = without_ids(own)
    result = merged(own, as_released(scrambled(blank(), "staff")), *known)

    def lines_in(book):
        return set("\n".join(sources(book)).split("\n"))

    assert lines_in(own) - lines_in(blank()) <= lines_in(result)
