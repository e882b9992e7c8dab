"""The `expect` fixture: compare a measurement with the reference's, and explain a difference."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from labgrade.judge.credit import finite_number, parts_of, require_fair_scale, require_judges_own
from labgrade.judge.diagnosis import evidence_of
from labgrade.judge.display import contrast, show
from labgrade.judge.errors import ACCIDENTS, is_accident
from labgrade.judge.hints import hint_for_value
from labgrade.judge.student import Calls, Failed, Misuse
from labgrade.judge.values import Mismatch, Tolerance, mismatch, plain
from labgrade.model.result import Evidence, Failure, Measurement

RAISES = "expect.raises"  # the key under which a recording has the classes that were expected
_RECORDED: Any = object()
_TOO_COMMON = {"BaseException", "Exception", *ACCIDENTS}


class Expect:
    """One test's comparisons. If `is_recording`, it takes the values that it gets as right."""

    def __init__(
        self,
        calls: Calls,
        recorded: Sequence[Any],
        *,
        is_recording: bool = False,
        public: bool = False,
    ) -> None:
        self._calls, self._recorded, self._is_recording = calls, recorded, is_recording
        self._public = public
        self.measurement: Measurement | None = None
        self.shortfall: Failure | None = None  # if the measurement misses its target
        self.values: list[Any] = []  # the expected values used so far
        self.count = 0

    def __call__(
        self,
        got: Any,
        equals: Any = _RECORDED,
        *,
        atol: float = Tolerance.atol,
        rtol: float = Tolerance.rtol,
        what: str = "the result",
        picture: Callable[[Any, Any], Any] | None = None,
    ) -> None:
        """Raise `Failed` unless `got` is `equals` or, by default, the next recorded value."""
        self.count += 1
        if self._is_recording and self._public:
            self._require_secret(got)
        tolerance, stated = Tolerance(atol, rtol), equals is not _RECORDED
        want = plain(equals) if stated else self._next(got, tolerance)
        # In a literal such as [0, 1] the integers are only a way of writing.
        typed = not stated or hasattr(equals, "dtype")
        found = mismatch(want, got, tolerance, typed)
        if found is None:
            return
        lines = [self._calls.describe(), *contrast(found, tolerance)]
        if tolerance.is_loose and found.problem == "values":
            lines.append(f"The test allows a difference of {atol:.2g}.")
        with np.errstate(all="ignore"):
            hint = hint_for_value(found, tolerance, what) or self._changed_hint()
        drawing = None
        if picture and found.problem == "values":
            drawing = partial(picture, _like(want, got), got)
        raise Failed(
            Failure(
                _summary(found, what),
                details="\n".join(filter(None, lines)),
                hint=hint,
                evidence=evidence_of(self.count, found, got, tolerance),
                picture=drawing,
            )
        )

    def unchanged(self) -> None:
        """Raise `Failed` unless the last call left its arguments as they were."""
        self.count += 1
        changed = self._calls.changed_arguments()
        if changed:
            raise Failed(
                Failure(
                    f"The argument `{changed[0]}` was changed in place.",
                    details=self._calls.describe(),
                    hint="Assigning into it, `+=` and methods that end in `_` all change the "
                    "caller's copy too. Work on a new array.",
                    evidence=Evidence("changed", changed[0]),
                )
            )

    @contextmanager
    def raises(self, *kinds: type[Exception] | str) -> Iterator[None]:
        """Raise `Failed` unless the student's code raises one of these in the block.

        A subclass counts. A class that the notebook defines is given by its name.
        """
        names = [getattr(kind, "__name__", str(kind)) for kind in kinds]
        if not names or not all(map(str.isidentifier, names)) or _TOO_COMMON.intersection(names):
            raise Misuse(
                "expect.raises takes classes that no stub or accident raises, such as ValueError"
            )
        self.count += 1
        self._next({RAISES: names}, Tolerance())  # so that no answer can lead a test past this
        wanted = " or ".join(names)
        try:
            yield
        except Failed as failed:
            error = failed.error
            if error and set(names).intersection(error.classes) and not is_accident(error):
                self._calls.failures.remove(failed)
                return
            if error and error.classes and not is_accident(error):
                summary = f"Expected {wanted}, and got {failed.failure.summary}"
                raise Failed(replace(failed.failure, summary=summary)) from None
            if error or self._calls.value is not None:
                raise
        details = f"{self._calls.describe()}\ngot      {show(self._calls.value)}"
        evidence = Evidence("changed", f"{self.count} nothing raised")
        raise Failed(
            Failure(
                f"Expected {wanted}, and nothing was raised.", details=details, evidence=evidence
            )
        )

    def credit(
        self, number: Any, *, baseline: float, target: float, what: str = "the result"
    ) -> None:
        """Give the test credit in proportion: none at `baseline` or worse, and all at `target`.

        The rest of the test must still hold. Anything but one finite number raises `Failed`.
        """
        self.count += 1
        if self.measurement:
            raise Misuse("a test can give credit for one number only. Split it in two")
        require_fair_scale(baseline, target)
        if self._is_recording:
            require_judges_own(number, self._calls.returned)
        self._next("credit", Tolerance())  # so that no answer can lead a test past this
        # Many answers share a score, so a mistake is known by what the student's code gave.
        returned = self._calls.returned
        evidence = evidence_of(
            self.count, Mismatch("values", "", None, None), returned, Tolerance()
        )
        value = finite_number(number)
        if value is None:
            summary = f"No credit for {what}: it came to {show(number)}, which is no finite number."
            raise Failed(Failure(summary, details=self._calls.describe(), evidence=evidence))
        self.measurement = Measurement(what, value, float(baseline), float(target))
        if self.measurement.credit < 1:
            self.shortfall = Failure(self.measurement.sentence, evidence=evidence)

    def _require_secret(self, got: Any) -> None:
        for name, value in self._calls.values_read.items():
            if any(part is value for part in (got, *parts_of(got))):
                raise Misuse(
                    f"this would show students the right value of `{name}`. Compare it in a hidden "
                    "test. Here, assert its form or measure what it achieves"
                )

    def _next(self, got: Any, tolerance: Tolerance) -> Any:
        index = len(self.values)
        known = index < len(self._recorded)
        if not (known or self._is_recording):
            raise LookupError("more values than the reference gave")
        want = self._recorded[index] if known else None
        if self._is_recording:
            # Last bits differ between machines, so an old value stays unless it has moved.
            tighter, fresh = Tolerance(tolerance.atol / 4, tolerance.rtol / 4), plain(got)
            if (
                not known
                or mismatch(want, got, tighter, True)
                or mismatch(fresh, want, tighter, True)
            ):
                want = fresh
        self.values.append(want)
        return want

    def _changed_hint(self) -> str:
        if self._calls.last and isinstance(self._calls.last.probe, str):
            for name in self._calls.changed_arguments():
                return f"The call changed its argument `{name}` in place."
        return ""


def _summary(found: Mismatch, what: str) -> str:
    what = f"item {found.path} of {what}" if found.path else what
    if found.problem == "shape":
        return f"Wrong shape for {what}: expected {found.want.shape}, got {found.got.shape}."
    if isinstance(found.want, str) and isinstance(found.got, str):
        return f"Wrong value for {what}."
    if found.problem == "form":
        return f"The form of {what} is not the one that the docstring describes."
    if found.problem == "type":
        return f"Wrong type for {what}."
    return f"Wrong {'values' if found.want.size > 1 else 'value'} for {what}."


def _like(want: Any, got: Any) -> Any:
    """Give a picture the expected value in the same kind of container as the student's."""
    if isinstance(want, list) and isinstance(got, list | tuple):
        return [_like(*pair) for pair in zip(want, got, strict=False)]
    torch = sys.modules.get("torch")
    return torch.as_tensor(want) if torch and isinstance(got, torch.Tensor) else want
