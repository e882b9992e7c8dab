"""Read a Python file that staff wrote, or say by file and line why it cannot be read."""

import ast
from pathlib import Path

from labgrade.model.errors import Refusal


def parse_file(path: Path) -> tuple[str, ast.Module]:
    """Return a file's text and its syntax tree. Refuse one that is missing or is not Python."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, ast.parse(text)
    except OSError:
        raise Refusal(f"{path} is missing. This command needs the staff's files.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except SyntaxError as error:
        raise Refusal(f"{path}:{error.lineno}: {error.msg}.") from None


def first_line(node: ast.stmt) -> int:
    """Return a statement's first line. As Python does, it counts a definition's decorators."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
