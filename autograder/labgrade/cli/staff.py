"""The commands that staff run on the course's own files."""

from __future__ import annotations

import os

from labgrade.model.course import find_course
from labgrade.report.terminal import make_console, print_result, print_table


def release(assignment: str | None, check: bool) -> int:
    from labgrade.authoring import release
    from labgrade.submission.notebook import worked_in

    any_stale = False
    for each in find_course().select(assignment):
        stale = release.release(each, write=not check)
        any_stale |= bool(stale)
        names = ", ".join(os.path.relpath(path) for path in stale)
        print(
            f"{each.name}: {'stale:' if check else 'wrote'} {names}"
            if stale
            else f"{each.name}: up to date"
        )
        if worked_in(each.notebook):
            print(f"  {each.notebook.name} has been worked in, so it was left as it is.")
    return int(check and any_stale)


def audit(assignment: str | None, mutants: bool, seeds: int) -> int:
    from labgrade.authoring.audit import audit_all

    assignments, console = find_course().select(assignment), make_console()
    findings = audit_all(assignments, mutate=mutants, seeds=seeds)
    rows = [
        [each.name, *found.figures.values()]
        for each, found in zip(assignments, findings, strict=True)
    ]
    print_table(console, [["assignment", *findings[0].figures], *rows])
    root = f"{assignments[0].course.root}{os.sep}"
    for found in findings:
        for remark in found.remarks:
            console.print(f"note: {remark.replace(root, '')}", style="dim", soft_wrap=True)
        for problem in found.problems:
            console.print(f"FAILED: {problem.replace(root, '')}", style="red", soft_wrap=True)
    return int(any(found.problems for found in findings))


def experiments(assignment: str | None, seed: int, figures: bool) -> None:
    from labgrade.authoring.experiments import run_experiments

    for each in find_course().select(assignment):
        print(f"{each.name}: {run_experiments(each, seed=seed, figures=figures)}", flush=True)


def gradescope(assignment: str | None) -> None:
    from labgrade.platforms.gradescope.bundle import build_bundle

    for each in find_course().select(assignment):
        print(f"Wrote {os.path.relpath(build_bundle(each))}")


def handout() -> None:
    from labgrade.authoring.handout import handout
    from labgrade.model.documents import write_zip

    course = find_course()
    write_zip(course.build / "handout.zip", handout(course))
    print(f"Wrote {os.path.relpath(course.build / 'handout.zip')}")


def demo(assignment: str | None) -> None:
    from labgrade.authoring.demo import write_demo
    from labgrade.grading.grader import Grader

    chosen = min(find_course().select(assignment), key=lambda each: len(each.imports))
    path = write_demo(chosen)
    print(f"Grading {os.path.relpath(path)}, a generated, half-finished notebook.\n", flush=True)
    with Grader(chosen) as grader:
        print_result(make_console(), grader.grade(path), chosen.title)


def new(name: str) -> None:
    from labgrade.authoring.scaffold import scaffold

    for path in scaffold(find_course(), name):
        print(f"Wrote {os.path.relpath(path)}")
    print(f"Next: `labgrade release {name}`, then `labgrade audit {name}`. See docs/authoring.md.")
