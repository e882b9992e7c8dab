"""Split a cell that Python cannot parse into its lines and statements, in linear time."""

import re
from collections.abc import Iterator

# `%magic`, `!command`, either of them assigned to a name, or a request for help.
IPYTHON_LINE = re.compile(
    r"""(?P<indent>[ \t]*)
        (?: (?P<target>\w[\w.,\[\] ]*=[ \t]*)? (?P<escape>[%!]) (?P<command>(?:\\\n|.)*)
          | \?.* | [\w.*]+\?\??[ \t]* )
        (?:\n|\Z)""",
    re.VERBOSE,
)
_CONTINUES_STATEMENT = re.compile(r"[\s#)\]}]|(?:else|elif|except|finally)\b")
_NEVER_INSIDE_BRACKETS = re.compile(r"(?:def|class|import) |from \S+ import |@\w|\w+ = ")
_OTHER_TOKENS = r"""|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|#.*|\\\n|[][(){}\n]"""
_TOKEN = re.compile(r"""(?s:(\"\"\"|''').*?\1)""" + _OTHER_TOKENS)
# Where a docstring was left open, it must not swallow the next definition.
_TOKEN_WITHIN_DEFINITION = re.compile(
    r"""(?s:(\"\"\"|''')(?:(?!\n(?:def|class) ).)*?\1)""" + _OTHER_TOKENS
)


def logical_lines(source: str) -> Iterator[str]:
    """Yield the source in pieces that end at a line break outside any string or bracket."""
    tokens = _TOKEN
    if source.count('"""') % 2:
        tokens = _TOKEN_WITHIN_DEFINITION
    start = 0
    while start < len(source):
        magic = IPYTHON_LINE.match(source, start)
        end = magic.end() if magic else _end_of_line(source, start, tokens)
        yield source[start:end]
        start = end


def top_level_pieces(source: str) -> list[str]:
    """Return the text of each top-level statement, whether or not it is valid."""
    pieces: list[list[str]] = [[]]
    after_decorator = False
    for line in logical_lines(source):
        if not _CONTINUES_STATEMENT.match(line):
            if not after_decorator:
                pieces.append([])
            after_decorator = line.startswith("@")
        pieces[-1].append(line)
    return ["".join(piece) for piece in pieces]


def _end_of_line(source: str, start: int, tokens: re.Pattern[str]) -> int:
    depth = 0
    for token in tokens.finditer(source, start):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
        elif token[0] == "\n" and (depth <= 0 or _NEVER_INSIDE_BRACKETS.match(source, token.end())):
            return token.end()
    return len(source)
