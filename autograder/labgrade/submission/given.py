"""Tell what staff gave in a notebook from what the student added."""

from __future__ import annotations

import ast
import re
from functools import cached_property

from labgrade.model.manifest import Manifest
from labgrade.submission.parsing import statements_of
from labgrade.submission.statements import Statement

_ONLY_RAISES = re.compile(r"def [^\n]*\n    raise NotImplementedError(\([^\n]*\))?")
_SETTING = re.compile(r"""-?\b\d[\d_.]*(?:e[-+]?\d+)?|\b(?:True|False)\b|'[^'\n]*'|"[^"\n]*\"""")


class Given:
    """The statements of an assignment's notebook as it was released."""

    def __init__(self, manifest: Manifest) -> None:
        self._answers, self._values = manifest.answers, manifest.values
        cells = [cell.source for cell in manifest.cells if cell.kind == "code"]
        statements = [statement for cell in cells for statement in statements_of(cell)]
        self.statements = [each for each in statements if each.kind != "experiment"]
        self._experiments = [each.node for each in statements if each.kind == "experiment"]
        self._texts = {statement.text for statement in self.statements}

    def includes(self, statement: Statement) -> bool:
        """Whether staff gave it. One that is no definition may have had its settings edited."""
        if statement.problem:
            return False
        if statement.text in self._texts:
            return True
        return statement.kind == "other" and _without_settings(statement.text) in self._outlines

    def is_stub(self, statement: Statement) -> bool:
        """Whether it defines an answer with nothing filled in. A value's stub is `name = ...`."""
        if statement.kind == "other" and statement.binds & self._values:
            return statement.text.endswith(" = ...") and "\n" not in statement.text
        if statement.kind != "definition" or statement.binds.isdisjoint(self._answers):
            return False
        return self.includes(statement) or bool(_ONLY_RAISES.fullmatch(statement.text))

    def stub(self, exercise: str) -> ast.stmt | None:
        """Return an exercise's definition as it was released."""
        for statement in self.statements:
            if exercise in statement.binds:
                return statement.node
        return None

    @cached_property
    def _outlines(self) -> set[str]:
        """An experiment's own lines count too, as a student may have removed its `if`."""
        texts = [statement.text for statement in self.statements if statement.kind == "other"]
        for experiment in self._experiments:
            if isinstance(experiment, ast.If):
                texts.extend(map(ast.unparse, experiment.body))
        return set(map(_without_settings, texts))


def _without_settings(text: str) -> str:
    return _SETTING.sub("_", text)
