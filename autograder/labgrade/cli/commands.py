"""Every subcommand's options, and the call that it makes.

Each imports its work only when it runs, so that `--help` is instant. The parser is the standard
library's, so that a new handout can update a course folder before its packages are installed.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

_ASSIGNMENT = "an assignment, by any unambiguous prefix such as a3"
_ANY_ASSIGNMENT = f"{_ASSIGNMENT} (default: all)"

Run = Callable[[Namespace], int | None]  # it returns the exit code, or None for 0
AddCommand = Callable[[str, Run, str], ArgumentParser]


def make_parser() -> ArgumentParser:
    """Return the parser. The options that it gives have `run`, which is to be called with them."""
    parser = ArgumentParser(prog="labgrade", description="Grade notebook assignments.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, run: Run, summary: str) -> ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        return command

    _add_student_commands(add_command)
    _add_staff_commands(add_command)
    return parser


def _add_student_commands(add_command: AddCommand) -> None:
    grade = add_command("grade", _grade, "run the public tests")
    grade.add_argument(
        "what",
        nargs="?",
        metavar="ASSIGNMENT|PATH",
        help=f"{_ASSIGNMENT}, or a notebook, folder or zip (default: all)",
    )
    grade.add_argument(
        "-k", action="append", default=[], metavar="EXERCISE", help="only this exercise"
    )
    grade.add_argument("--watch", action="store_true", help="grade again on every save")
    grade.add_argument("--json", action="store_true", help="print Gradescope's results format")
    grade.add_argument("--hidden", action="store_true", help="staff: run the hidden tests too")

    submit = add_command("submit", _submit, "grade, then write the zip to upload")
    submit.add_argument("assignment", help=_ASSIGNMENT)

    lab = add_command("lab", _lab, "open the notebooks in JupyterLab")
    lab.add_argument("options", nargs="*", metavar="OPTION", help="JupyterLab's own, after --")

    update = add_command("update", _update, "take the staff's changes, and keep your work")
    update.add_argument(
        "path",
        nargs="?",
        metavar="HANDOUT|NOTEBOOK",
        help="a new handout's zip or folder, or one notebook to update (default: fetch with git)",
    )

    init = add_command("init", _init, "write a student's course folder")
    init.add_argument("folder", metavar="DIR")


def _add_staff_commands(add_command: AddCommand) -> None:
    release = add_command("release", _release, "staff: generate notebooks and expected values")
    release.add_argument("assignment", nargs="?", help=_ANY_ASSIGNMENT)
    release.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")

    audit = add_command("audit", _audit, "staff: prove the tests against the catalogues")
    audit.add_argument("assignment", nargs="?", help=_ANY_ASSIGNMENT)
    audit.add_argument("--mutants", action="store_true", help="try mechanical mutants instead")
    audit.add_argument(
        "--seeds", type=int, default=0, metavar="N", help="try random answers on N seeds instead"
    )

    experiments = add_command(
        "experiments", _experiments, "staff: run solved notebooks and check their claims"
    )
    experiments.add_argument("assignment", nargs="?", help=_ANY_ASSIGNMENT)
    experiments.add_argument("--seed", type=int, default=0)
    experiments.add_argument("--figures", action="store_true", help="save the reference's plots")

    gradescope = add_command("gradescope", _gradescope, "staff: build the autograder zips")
    gradescope.add_argument("assignment", nargs="?", help=_ANY_ASSIGNMENT)

    whole = add_command("grade-class", _grade_class, "staff: grade a whole class")
    whole.add_argument("assignment", help=_ASSIGNMENT)
    whole.add_argument("path", help="an export or a folder of submissions, zipped or not, or one")
    whole.add_argument("--out", required=True, metavar="DIR", help="where grades and reports go")
    whole.add_argument("--jobs", type=int, metavar="N", help="processes (default: one a core)")
    whole.add_argument(
        "--gradebook", metavar="FILE", help="also record the scores in nbgrader's gradebook.db"
    )
    whole.add_argument("--student", metavar="WHO", help="the path is this email's or name's work")
    whole.add_argument(
        "--forget", action="append", default=[], metavar="SUBMISSION", help="take it off the record"
    )

    new = add_command("new", _new, "staff: scaffold an assignment, and a course if there is none")
    new.add_argument("name", help="such as a6_diffusion")

    handout = add_command("handout", _handout, "staff: build the students' repository as a zip")
    handout.add_argument("assignments", nargs="*", help="those to hand out (default: all)")

    demo = add_command("demo", _demo, "staff: grade a generated, half-finished notebook")
    demo.add_argument("assignment", nargs="?", help=_ANY_ASSIGNMENT)


def _grade(options: Namespace) -> None:
    from labgrade.cli.grade import grade

    grade(options.what, options.k, watch=options.watch, as_json=options.json, hidden=options.hidden)


def _submit(options: Namespace) -> None:
    from labgrade.cli.submit import submit

    submit(options.assignment)


def _lab(options: Namespace) -> None:
    from labgrade.cli.lab import lab

    lab(options.options)


def _update(options: Namespace) -> int:
    from labgrade.cli.update import update

    return update(options.path)


def _init(options: Namespace) -> None:
    from labgrade.cli.update import init

    init(options.folder)


def _release(options: Namespace) -> int:
    from labgrade.cli.staff import release

    return release(options.assignment, options.check)


def _audit(options: Namespace) -> int:
    from labgrade.cli.staff import audit

    return audit(options.assignment, options.mutants, options.seeds)


def _experiments(options: Namespace) -> None:
    from labgrade.cli.staff import experiments

    experiments(options.assignment, options.seed, options.figures)


def _gradescope(options: Namespace) -> None:
    from labgrade.cli.staff import gradescope

    gradescope(options.assignment)


def _grade_class(options: Namespace) -> int:
    from labgrade.cli.classroom import grade_class

    return grade_class(
        options.assignment,
        options.path,
        options.out,
        options.jobs,
        options.gradebook,
        options.student,
        options.forget,
    )


def _new(options: Namespace) -> None:
    from labgrade.cli.staff import new

    new(options.name)


def _handout(options: Namespace) -> None:
    from labgrade.cli.staff import handout

    handout(options.assignments)


def _demo(options: Namespace) -> None:
    from labgrade.cli.staff import demo

    demo(options.assignment)
