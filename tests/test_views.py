"""The model of feedback, and what each view of it shows."""

import base64
import io
import json
import random
import re
import time

import pytest
from PIL import Image

from labgrade.model.result import Answer, Case, ExerciseResult, Failure, Outcome, Result
from labgrade.platforms.gradescope.results import to_gradescope
from labgrade.report.feedback import Visibility, answer_feedback, feedback_on
from labgrade.report.html import prose
from labgrade.report.notebook import overview, verdict
from labgrade.report.pictures import MAX_PICTURES
from labgrade.report.terminal import make_console, print_result

GRADESCOPE_LIMIT = 100_000  # characters in one output
PUBLIC = Case("test_sum", "add", "Two numbers add up.", 4)
HIDDEN = Case("hidden:test_zero", "add", "Zero changes nothing.", 6, hidden=True)


def in_terminal(exercise):
    console = make_console()
    with console.capture() as captured:
        print_result(console, Result("a1", (exercise,)), "Sums")
    return captured.get()


VIEWS = {
    "terminal": in_terminal,
    "check, as text": lambda exercise: verdict(exercise)["text/plain"],
    "check, as HTML": lambda exercise: verdict(exercise)["text/html"],
    "overview, as text": lambda exercise: overview([exercise], [], 6)["text/plain"],
    "overview, as HTML": lambda exercise: overview([exercise], [], 6)["text/html"],
    "Gradescope": lambda exercise: to_gradescope(Result("a1", (exercise,)))["output"],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("failure", [None, Failure("Wrong."), Failure("No.", "unstarted")])
def test_every_view_shows_an_exercises_notes_as_text(view, failure):
    notes = ("Cell 7 counted.", "<script>\x1b[2J")
    shown = VIEWS[view](ExerciseResult("add", (Outcome(PUBLIC, failure),), notes=notes))
    assert "Cell 7 counted." in shown
    assert "\\x1b[2J" in shown
    assert ("<script>" in shown) == ("HTML" not in view)


def test_a_student_sees_a_hidden_claim_once_published_and_its_inputs_never():
    outcomes = (
        Outcome(PUBLIC, Failure("Wrong.", details="x = 1"), second_chance_credit=1.0),
        Outcome(HIDDEN, Failure("Wrong.", details="x = 31337")),
    )
    exercise = ExerciseResult("add", outcomes, hidden_mistake="Zero is dropped.")
    (feedback,) = feedback_on(Result("a1", (exercise,))).exercises
    public, hidden, second_chance = feedback.cases
    assert (public.visibility, public.message) == (Visibility.AT_ONCE, "Wrong.\nx = 1")
    assert hidden.visibility == second_chance.visibility == Visibility.ONCE_PUBLISHED
    assert hidden.message == "This does not hold: Zero changes nothing.\nZero is dropped."
    assert sum(case.score for case in feedback.cases) == feedback.score == 4
    assert [each.explanation for each in feedback.failures] == [
        "Wrong.\nx = 1",
        "Wrong.\nx = 31337",
    ]


def test_prose_marks_code_and_escapes_the_rest():
    assert prose("`a<b` & <i>\x07") == "<code>a&lt;b</code> &amp; &lt;i&gt;\\x07"


def encoded(image, kind="png", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def noise(width, height):
    return Image.frombytes("RGB", (width, height), random.Random(0).randbytes(width * height * 3))


def on_gradescope(text):
    """Return the entries that a written answer becomes."""
    result = Result("a1", answers=(Answer("Question 1", "Why?", text),))
    entries = json.loads(json.dumps(to_gradescope(result)))["tests"]
    assert all(len(entry["output"]) < GRADESCOPE_LIMIT for entry in entries)
    return entries


def picture_in(entry):
    assert entry["output_format"] == "html"
    tag = re.fullmatch(r'<img src="data:image/\w+;base64,([\w+/=]+)"[^<>]*>', entry["output"])
    return Image.open(io.BytesIO(base64.b64decode(tag[1])))


SMALL = encoded(noise(30, 20))


@pytest.mark.parametrize(
    ("pasted", "mark"),
    [
        (f"![image.png]({SMALL})", "[picture 1: image.png]"),
        (f'![]({SMALL} "a title")', "[picture 1]"),
        (f"![]({SMALL[:76]}\n{SMALL[76:].rstrip('=')}\n)", "[picture 1]"),
        (f'<img width="90" src="{SMALL}" onerror="alert(1)">', "[picture 1]"),
        (f"[plot]: {SMALL}", "[plot]: [picture 1]"),
    ],
    ids=["Colab", "titled", "wrapped", "HTML", "reference"],
)
def test_a_marker_sees_a_pasted_picture_and_the_text_around_it(pasted, mark):
    text, picture = on_gradescope(f"Before. {pasted} <b>After.</b>")
    assert text["output"] == f"Why?\n\nANSWER\nBefore. {mark} <b>After.</b>"
    assert "output_format" not in text
    assert picture["name"] == "Question 1 [picture 1]"
    assert picture_in(picture).tobytes() == noise(30, 20).tobytes()


def test_large_pictures_are_shrunk_and_use_none_of_the_texts_length():
    pasted = f"![]({encoded(noise(900, 600))})"
    text, *pictures = on_gradescope(f"{pasted} {'word ' * 15_000} {pasted} The end.")
    assert text["output"].endswith("[picture 2] The end.")
    assert [round(image.width / image.height, 1) for image in map(picture_in, pictures)] == [
        1.5
    ] * 2


def test_a_shrunk_photograph_is_upright_and_a_transparent_ground_is_white():
    turned = Image.Exif()
    turned[0x0112] = 6  # a phone held upright
    clear = noise(400, 400)
    clear.putalpha(0)
    sources = [encoded(noise(900, 600), "jpeg", exif=turned), encoded(clear)]
    _, photograph, drawing = on_gradescope(" ".join(f"![]({source})" for source in sources))
    assert picture_in(photograph).width < picture_in(photograph).height
    assert picture_in(drawing).getextrema() == ((255, 255),) * 3


@pytest.mark.parametrize(
    "source",
    [
        lambda: f"data:image/svg+xml;base64,{base64.b64encode(b'<svg onload=alert(1)>').decode()}",
        lambda: "data:image/png;base64,A",
        lambda: encoded(noise(400, 400))[:200_002],
        lambda: encoded(Image.new("1", (6000, 6000)), compress_level=0),
    ],
    ids=["a drawing with a script", "not base64", "cut off", "too many pixels"],
)
def test_a_picture_that_cannot_be_shown_leaves_a_remark_and_the_text(source):
    entries = on_gradescope(f"![]({source()}) After.")
    assert entries[0]["output"].endswith("] After.")
    assert "the notebook" in entries[-1]["output"]
    assert not any("output_format" in entry for entry in entries)


def test_an_answer_keeps_a_limited_number_of_pictures():
    answer = answer_feedback(Answer("Question 1", "Why?", f"![]({SMALL})" * (MAX_PICTURES + 1)))
    assert [picture.uri for picture in answer.pictures] == [SMALL] * MAX_PICTURES
    assert answer.text.endswith("[a picture that only the notebook shows]")


@pytest.mark.parametrize("piece", ["![", "<img ", "![](data:image/png;base64, ", "\u202e"])
def test_a_long_odd_answer_is_quick_and_fits(piece):
    start = time.process_time()
    (entry,) = on_gradescope(piece * 100_000)
    assert entry["output"].endswith("[cut short]")
    assert time.process_time() - start < 5
