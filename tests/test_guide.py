"""The student's guide follows the course, and a handout may hold only some assignments."""

import json
import shutil
from pathlib import PurePosixPath

import pytest
from desk import COURSE, Desk, make_environment, points_of, run, with_answers
from support import ROOT

from labgrade.authoring.guide import GUIDE, guide, release_guide
from labgrade.authoring.handout import _with_only, handout
from labgrade.cli import main
from labgrade.model.course import load_course
from labgrade.model.documents import write_zip
from labgrade.model.errors import Refusal


def handout_of(*names):
    return handout(COURSE, [COURSE.assignment(name) for name in names])


@pytest.fixture
def other_course(tmp_path):
    """A course with one released assignment, and nothing else of ours."""
    shutil.copytree(ROOT / "autograder/public/a5_gridworld", tmp_path / "autograder/public/hw_mdp")
    (tmp_path / "assignments").mkdir()
    (tmp_path / "solutions").mkdir()
    (tmp_path / "course.toml").write_text(
        'title = "Control {{ 1 }}"\nlimits.test_seconds = 1\n'
        '[assignments.hw_mdp]\ntitle = "Plan | learn"\n[assignments.hw_later]\n'
    )
    return load_course(tmp_path)


def test_our_guide_is_as_a_release_writes_it():
    assert not release_guide(COURSE, write=False)
    assert "0 of 2 public points" in (ROOT / GUIDE).read_text(encoding="utf-8")


def test_another_courses_guide_has_its_own_title_and_assignments(other_course):
    assert release_guide(other_course) and not release_guide(other_course)
    text = (other_course.root / GUIDE).read_text(encoding="utf-8")
    assert "\n# Control {{ 1 }}\n" in text and r"| `hw_mdp` | `hw_mdp` | Plan \| learn |" in text
    assert "make submit A=hw_mdp" in text and "A test has 1 second," in text
    assert "conda activate control-1\n" in text
    for word in ("hw_later", "a5", "a3", "orch", "Deep Learning", ".png"):
        assert word not in text


def test_a_guide_that_staff_wrote_is_kept(other_course):
    (other_course.root / GUIDE).write_bytes(b"# Ours\n")
    assert not release_guide(other_course)
    assert guide(other_course, other_course.assignments[:1]) == b"# Ours\n"


def test_a_slip_in_the_courses_own_parts_is_refused_with_its_line(other_course):
    (other_course.solutions / "guide.md").write_text('{% extends "guide.md.txt" %}\n{% blok %}')
    with pytest.raises(Refusal, match=r"guide\.md:2: "):
        release_guide(other_course)
    assert not (other_course.root / GUIDE).exists()


def test_a_handout_of_some_assignments_has_nothing_of_the_others():
    files = handout_of("a2", "a1")
    assert "assignments/a2_embeddings/a2_embeddings.ipynb" in files
    assert b"Two notebooks" in files["README.md"] and "assignments/check.png" not in files
    for other in COURSE.assignments[2:]:
        assert not [name for name in files if f"/{other.name[:2]}_" in name]
        for name in ("course.toml", "README.md", GUIDE):
            assert other.name.encode() not in files[name]
            assert f"A={other.name[:2]}".encode() not in files[name]


@pytest.mark.parametrize(
    "name, own",
    [
        ("a1", "glosses help_en_es lm_data lm_plots lm_training"),
        ("a2", "embedding_data embedding_plots embedding_training glosses graph msweb"),
        ("a3", "fashion vision vision_pictures vision_plots vision_pretrained"),
        ("a4", "distillation distillation_plots fashion"),
        ("a5", "gridworld gridworld_pictures gridworld_plots"),
    ],
)
def test_a_handout_has_its_assignments_given_code_figures_and_data(name, own):
    files = list(map(PurePosixPath, handout_of(name)))
    given = [path for path in files if path.parent.name in ("labkit", "data")]
    shared = {"__init__", "py", "files", "plots", "runtime"}
    assert {path.name.partition(".")[0] for path in given} - shared == set(own.split())
    figures = {path.name for path in files if path.parent.name == "figures"}
    assert figures == {path.name for path in ROOT.glob(f"assignments/labkit/figures/{name}_*")}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_a_handouts_settings_keep_their_meaning_however_they_were_saved(tmp_path, newline):
    lines = [b"\xef\xbb\xbf[assignments.a]", b"# b is next", b"points.x = 2.5", b"[assignments.b]"]
    lines.insert(1, b"due = 2027-02-01T23:59:00-08:00")
    path = tmp_path / "course.toml"
    path.write_bytes(newline.join(lines))
    first = load_course(tmp_path).assignments[:1]
    path.write_bytes(_with_only(first, path.read_bytes()))
    assert load_course(tmp_path).assignments == first and b"next" not in path.read_bytes()


def test_a_later_handout_adds_assignments_and_keeps_the_work(tmp_path, monkeypatch, capsys):
    for name, chosen in (("first", ["a5"]), ("second", ["a4", "a5"]), ("alone", ["a4"])):
        write_zip(tmp_path / f"{name}.zip", handout_of(*chosen))
    shutil.unpack_archive(tmp_path / "first.zip", tmp_path / "course")
    desk = Desk(tmp_path / "course", unpack=False)
    desk.save(with_answers("rollout"))
    work, env = desk.notebook.read_bytes(), make_environment(desk)
    graded = run("make", "grade", cwd=desk.root, env=env)
    assert graded.count("public points") == 1 and f"{points_of('rollout'):g} of 40" in graded

    monkeypatch.chdir(desk.root)
    assert main(["update", "../second.zip"]) == 0
    assert "has no" not in capsys.readouterr().out
    for name, content in handout_of("a4", "a5").items():
        if not name.endswith(".ipynb"):
            assert (desk.root / name).read_bytes() == content
    assert main(["grade", "a4", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["tests"]) > 20

    assert main(["update", "../alone.zip"]) == 0
    assert "This handout has no a5_gridworld. Your work on it is kept" in capsys.readouterr().out
    assert desk.notebook.read_bytes() == work
