"""Rows of times, each against its target, as a Markdown table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.clock import Time


@dataclass(frozen=True)
class Row:
    """Targets are judged by the clock, and ratios are to the fastest of the `others`."""

    job: str
    ours: Time
    others: Mapping[str, Time] = field(default_factory=dict)
    times_faster: float | None = None
    times_as_long: float | None = None
    seconds: float | None = None

    @property
    def best(self) -> Time:
        return min(self.others.values(), key=lambda time: time.clock)

    @property
    def ratio(self) -> str:
        if not self.others:
            return ""
        top, bottom = (self.ours, self.best) if self.times_as_long else (self.best, self.ours)
        cpu = f" ({top.cpu / bottom.cpu:.2f}x)" if top.cpu and bottom.cpu else ""
        return f"{top.clock / bottom.clock:.2f}x{cpu} as {'long' if self.times_as_long else 'fast'}"

    @property
    def target(self) -> tuple[str, bool | None]:
        clock = self.ours.clock
        if least := self.times_faster:
            return f"{least:g}x as fast", self.best.clock >= least * clock
        if most := self.times_as_long:
            return f"at most {most:g}x", clock <= most * self.best.clock
        if self.seconds:
            return f"{self.seconds:g} s", clock <= self.seconds
        return "", None


def print_rows(rows: Iterable[Row]) -> None:
    table = Table("job", "labgrade", "others", "ratio", "target", "met", box=box.MARKDOWN)
    for row in rows:
        ranked = sorted(row.others.items(), key=lambda each: each[1].clock)
        others = ", ".join(f"{name} {_seconds(time)}" for name, time in ranked)
        target, met = row.target
        verdict = {True: "yes", False: "NO", None: ""}[met]
        table.add_row(row.job, _seconds(row.ours), others, row.ratio, target, verdict)
    Console(width=250, markup=False, highlight=False).print(table)  # a wrapped row is not Markdown


def _seconds(time: Time) -> str:
    return f"{time.clock:#.3g}" + (f" ({time.cpu:#.3g})" if time.cpu else "")
