"""Find the global names that a cell's code defines and reads, without running it."""

from __future__ import annotations

import re
import symtable
import warnings
from dataclasses import dataclass


@dataclass(frozen=True)
class Names:
    """A cell's global names. Of code that is not valid Python, they are a guess."""

    defined: frozenset[str]
    read: frozenset[str]  # and not defined in the cell
    valid: bool


def names_in(code: str) -> Names:
    """Return the global names of a cell's code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            table = symtable.symtable(code, "cell", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Names(definitions_in(code), frozenset(re.findall(r"\w+", code)), valid=False)
    defined = frozenset(
        each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()
    )
    return Names(defined, frozenset(_globals_read(table)) - defined, valid=True)


def definitions_in(code: str) -> frozenset[str]:
    """Return the names of the functions, classes and blank values at a cell's top level."""
    return frozenset(re.findall(r"^(?:def|class) +(\w+)", code, re.MULTILINE)) | blanks_in(code)


def blanks_in(code: str) -> frozenset[str]:
    """Return the values that a cell leaves to the student, as `name = ...`."""
    return frozenset(re.findall(r"^(\w+)(?::[^=\n]+)? = \.\.\.$", code, re.MULTILINE))


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    symbols = table.get_symbols()
    names = {each.get_name() for each in symbols if each.is_referenced() and each.is_global()}
    return names.union(*map(_globals_read, table.get_children()))
