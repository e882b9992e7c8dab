"""The `labgrade` command. Each subcommand imports what it needs, so that `--help` is instant."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from labgrade.model.errors import Fault, Refusal

_ASSIGNMENT = "an assignment, by any unambiguous prefix such as a3"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="labgrade", description="Grade notebook assignments.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(
        name: str, target: str, summary: str, *, every: bool = False
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(target=target)
        if every:
            command.add_argument("assignment", nargs="?", help=f"{_ASSIGNMENT} (default: all)")
        return command

    grade = add("grade", "student:grade", "run the public tests")
    grade.add_argument(
        "what",
        nargs="?",
        metavar="ASSIGNMENT|PATH",
        help=f"{_ASSIGNMENT}, or a notebook, folder or zip (default: all)",
    )
    grade.add_argument(
        "-k",
        dest="exercises",
        action="append",
        default=[],
        metavar="EXERCISE",
        help="only this exercise",
    )
    grade.add_argument("--watch", action="store_true", help="grade again on every save")
    grade.add_argument(
        "--json", dest="as_json", action="store_true", help="print Gradescope's results format"
    )
    grade.add_argument("--hidden", action="store_true", help="staff: run the hidden tests too")

    submit = add("submit", "student:submit", "grade, then write the zip to upload")
    submit.add_argument("assignment", help=_ASSIGNMENT)

    init = add("init", "student:init", "write or update a student's course folder")
    init.add_argument("folder", metavar="DIR")

    release = add(
        "release", "staff:release", "staff: generate notebooks and expected values", every=True
    )
    release.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")

    audit = add("audit", "staff:audit", "staff: prove the tests against the catalogues", every=True)
    audit.add_argument("--mutants", action="store_true", help="try mechanical mutants instead")
    audit.add_argument(
        "--seeds", type=int, default=0, metavar="N", help="try random answers on N seeds instead"
    )

    experiments = add(
        "experiments",
        "staff:experiments",
        "staff: run solved notebooks and check their claims",
        every=True,
    )
    experiments.add_argument("--seed", type=int, default=0)
    experiments.add_argument("--figures", action="store_true", help="save the reference's plots")

    add("gradescope", "staff:gradescope", "staff: build the autograder zips", every=True)
    whole = add("grade-class", "classroom:grade_class", "staff: grade a whole class")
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

    new = add("new", "staff:new", "staff: scaffold a working assignment")
    new.add_argument("name", help="such as a6_diffusion")

    add("handout", "staff:handout", "staff: build the students' repository as a zip")
    add("demo", "staff:demo", "staff: grade a generated, half-finished notebook", every=True)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(parser().parse_args(argv))
    module, function = arguments.pop("target").split(":")
    try:
        return int(getattr(import_module(f"labgrade.cli.{module}"), function)(**arguments) or 0)
    except (Refusal, Fault) as problem:
        from labgrade.report.text import clean

        print(clean(str(problem)), file=sys.stderr)
        return 1
    except OSError as error:  # a folder that cannot be read or written, a full disk, a closed pipe
        print(f"{error.filename or 'labgrade'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def run() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a legacy code page lacks some characters
    code = main()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(code)  # unloading torch would take a fifth of the whole run
