"""Undo a scratch line's reuse of a name, such as `attention = attention(q, k, v)` or `F = 4`."""

from __future__ import annotations

import builtins
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from labgrade.sandbox.guest.imports import Placeholder

_UNBOUND = object()


class UsedNames:
    """Follows the globals that the answers call or take attributes of.

    A name gets an earlier value back only if its last one lacks something that the answers use. So
    `device = "cpu"` replaces a function of that name, unless an answer calls `device()`.
    """

    def __init__(
        self, namespace: dict[str, Any], attributes_used: Iterable[tuple[str, str]], *, exact: bool
    ) -> None:
        """Unless `exact`, a torch module that takes a function's name counts as such a line too."""
        self._namespace, self._exact = namespace, exact
        self._attributes: dict[str, list[str]] = defaultdict(list)
        for name, attribute in attributes_used:
            self._attributes[name].append(attribute)
        self._current = dict.fromkeys(self._attributes, _UNBOUND)
        self._usable = {name: vars(builtins).get(name, _UNBOUND) for name in self._attributes}
        self.origins: dict[str, int] = {}  # the step that gave each name its last usable value

    def observe(self, step: int, *, is_stub: bool = False) -> None:
        """Note the values that a step has left. A stub is never worth going back to."""
        for name, current in self._current.items():
            value = self._namespace.get(name, _UNBOUND)
            if value is not current:
                self._current[name] = value
                if not is_stub and self._is_usable(name, value):
                    self._usable[name], self.origins[name] = value, step

    def restore(self, except_for: Iterable[str]) -> None:
        """Give each name that is left with an unusable value the last usable one."""
        for name in self._attributes.keys() - set(except_for):
            usable = self._usable[name]
            is_lost = not self._is_usable(name, self._namespace.get(name, _UNBOUND))
            if is_lost and self._is_usable(name, usable):
                self._namespace[name] = usable

    def _is_usable(self, name: str, value: object) -> bool:
        if value is _UNBOUND or type(value) is Placeholder:
            return False
        torch, earlier = sys.modules.get("torch"), self._usable[name]
        was_defined = inspect.isfunction(earlier) or inspect.isclass(earlier)
        if not self._exact and was_defined and torch and isinstance(value, torch.nn.Module):
            return False
        try:
            return all(hasattr(value, attribute) for attribute in self._attributes[name])
        except Exception:
            return False
