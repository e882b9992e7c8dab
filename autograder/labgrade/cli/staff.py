"""The commands that staff run on the course's own files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from labgrade.model.course import Course, find_course
from labgrade.model.words import counted
from labgrade.report.terminal import make_console, print_result, print_table


def release(assignment: str | None, check: bool) -> int:
    """Generate each assignment's files. With `check`, write nothing and fail if any is stale."""
    from labgrade.authoring.guide import GUIDE, release_guide
    from labgrade.authoring.release import release
    from labgrade.submission.notebook import worked_in

    status, course = 0, _checked_course()
    for each in course.select(assignment):
        made = release(each, write=not check)
        names = ", ".join(os.path.relpath(path) for path in made.stale)
        if not made.stale:
            print(f"{each.name}: up to date")
        elif check:
            print(f"{each.name}: stale: {names}")
            status = 1
        else:
            print(f"{each.name}: wrote {names}")
        public, hidden = made.manifest.public_points, made.manifest.hidden_points
        print(f"  {public:g} public points and {hidden:g} hidden.")
        if made.manifest.bonus_points:
            print(f"  A bonus of {made.manifest.bonus_points:g} comes on top.")
        if not check:
            print(f"  The solved notebook is {os.path.relpath(each.solved_notebook)}.")
        if made.manifest.files:
            print(f"  Students also get {', '.join(made.manifest.files)}.")
        if worked_in(each.notebook):
            print(f"  {each.notebook.name} has been worked in, so it was left as it is.")
    if release_guide(course, write=not check):
        if check:
            print(f"The guide is stale: {GUIDE}")
            return 1
        print(f"Wrote the guide, {GUIDE}")
    return status


def audit(assignment: str | None, mutants: bool, seeds: int) -> int:
    """Print each assignment's audit, and fail if any finds a problem."""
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
    for claim in dict.fromkeys(claim for found in findings for claim in found.unproved):
        console.print(f"unproved: {claim}", style="yellow", soft_wrap=True)
    problems = sum(len(found.problems) for found in findings)
    if problems:
        console.print(f"The audit fails, with {counted(problems, 'problem')}.", style="bold red")
        return 1
    console.print("The audit passes.", style="bold")
    return 0


def experiments(assignment: str | None, seed: int, figures: bool) -> None:
    """Run each solved notebook in full, and print what its claims report."""
    from labgrade.authoring.experiments import run_experiments

    for each in find_course().select(assignment):
        print(f"{each.name}: {run_experiments(each, seed=seed, figures=figures)}", flush=True)


def gradescope(assignment: str | None) -> None:
    """Write each assignment's bundle, or none if any of their releases is stale."""
    from labgrade.authoring.digests import require_released
    from labgrade.platforms.gradescope.bundle import build_bundle, require_pinned_versions

    assignments = _checked_course().select(assignment)
    for each in assignments:
        require_released(each)
        require_pinned_versions(each)
    for each in assignments:
        print(f"Wrote {os.path.relpath(build_bundle(each))}")


def handout(names: Sequence[str]) -> None:
    """Write the students' repository as a zip, unless a release is stale or fails its reference."""
    from labgrade.authoring.digests import is_staff_copy
    from labgrade.authoring.handout import handout
    from labgrade.authoring.release import require_passing_reference
    from labgrade.model.documents import write_zip

    course = _checked_course()
    chosen = [course.assignment(name) for name in names] or course.assignments
    files = handout(course, chosen)
    for each in filter(is_staff_copy, chosen):
        require_passing_reference(each)
    target = course.build / "handout.zip"
    write_zip(target, files)
    print(f"Wrote {os.path.relpath(target)}")
    if any(each not in chosen for each in course.assignments):
        print("To add an assignment later, name it together with these.")


def demo(assignment: str | None) -> None:
    """Grade a generated, half-finished notebook, by default of the quickest assignment."""
    from labgrade.authoring.demo import write_demo
    from labgrade.grading.grader import open_grader

    chosen = min(find_course().select(assignment), key=lambda each: len(each.imports))
    path = write_demo(chosen)
    print(f"Grading {os.path.relpath(path)}, a generated, half-finished notebook.\n", flush=True)
    with open_grader(chosen, confined="never") as grader:
        print_result(make_console(), grader.grade(path), chosen.title)


def new(name: str) -> None:
    """Write a small working assignment, and say what to do next."""
    from labgrade.authoring.scaffold import scaffold

    for path in scaffold(name):
        print(f"Wrote {os.path.relpath(path)}")
    print(f"Next: `labgrade release {name}`, then `labgrade audit {name}`.")
    print("docs/authoring.md, in labgrade's repository, explains each file.")


def _checked_course() -> Course:
    from labgrade.authoring.project import require_pip_names

    course = find_course()
    require_pip_names(course)
    return course
