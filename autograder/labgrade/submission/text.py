"""Read the text of a notebook or script, in little memory however large the file is.

Python stores a string that has one emoji in four bytes a character, so a large file is never held
whole. It is read in blocks, and what grading does not need is dropped on the way.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

from labgrade.model.errors import Refusal

MAX_TEXT_CHARACTERS = 4_000_000  # without outputs and pictures
MAX_PICTURE_CHARACTERS = 12_000_000  # of base64, which is 9 MB of pictures
MAX_JSON_TOKENS = 12_000_000
PICTURE_CUT = "~cut~"  # stands where a picture's data was dropped

_BLOCK_BYTES = 1_000_000
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{10000,}")
_BRACKET = re.compile(r"([][{}])")
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}
_BULKY_KEYS = ('"outputs"', '"widgets"', '"application/')  # the last is Databricks's results


def read_json_text(name: str, stream: IO[bytes], encoding: str) -> str:
    """Return a notebook's JSON. In a large one, each cell's outputs become `true` or `false`.

    Raises a `Refusal` past a limit, and a `UnicodeDecodeError` for another encoding.
    """
    blocks = _decoded(stream, encoding)
    start = ""
    for block in blocks:
        start += block
        if len(start) > MAX_TEXT_CHARACTERS:
            rest = chain(_in_blocks(start), blocks)
            return _within_limits(name, _without_outputs(_tokens(name, rest)))
    return start


def read_plain_text(name: str, stream: IO[bytes], encoding: str) -> str:
    """Return a script's text, with Unix line ends. It raises as `read_json_text` does."""
    text = _within_limits(name, _decoded(stream, encoding))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_head(head: bytes) -> str:
    """Return the start of a file as text, whatever its encoding."""
    return head.decode(json.detect_encoding(head), errors="replace")


def _decoded(stream: IO[bytes], encoding: str) -> Iterator[str]:
    blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
    return codecs.iterdecode(blocks, encoding, errors="surrogatepass")


def _in_blocks(text: str) -> Iterator[str]:
    for start in range(0, len(text), _BLOCK_BYTES):
        yield text[start : start + _BLOCK_BYTES]


def _tokens(name: str, blocks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Split JSON into brackets, strings and the rest, and say which pieces belong to a string.

    A string that spans blocks comes in several pieces. White space between tokens is dropped.
    """
    in_string, unfinished, count = False, "", 0
    for block in blocks:
        # With these two escapes spelt another way, every quote opens or closes a string.
        text = (unfinished + block).replace("\\\\", "\\u005c").replace('\\"', "\\u0022")
        unfinished = "\\" if text.endswith("\\") else ""
        pieces = text.removesuffix("\\").split('"')
        for index, piece in enumerate(pieces):
            if index:
                in_string = not in_string
            if in_string:
                opening = '"' if index else ""
                closing = '"' if index < len(pieces) - 1 else ""
                tokens = [opening + piece + closing]
            else:
                tokens = _BRACKET.split(piece)
            count += len(tokens)
            if count > MAX_JSON_TOKENS:
                raise Refusal(
                    f"{name} holds millions of lines of output. Clear its outputs and save it."
                )
            for token in tokens:
                if in_string:
                    yield token, True
                elif token.strip():
                    yield token.strip(), False


def _without_outputs(tokens: Iterator[tuple[str, bool]]) -> Iterator[str]:
    key, after_string = "", False
    for token, in_string in tokens:
        if in_string:
            if not after_string:
                key = ""
            key = (key + token[:20])[:20]
        elif token in ("[", "{") and key.startswith(_BULKY_KEYS):
            token, key = json.dumps(_skip_value(tokens)), ""
        elif token != ":":
            key = ""
        after_string = in_string
        yield token


def _skip_value(tokens: Iterator[tuple[str, bool]]) -> bool:
    """Pass over the list or object that has just opened, and return whether it held anything."""
    depth, held_anything = 1, False
    for token, in_string in tokens:
        if not in_string:
            depth += _NESTING.get(token, 0)
            if not depth:
                break
        held_anything = True
    return held_anything


def _within_limits(name: str, pieces: Iterable[str]) -> str:
    """Join the pieces, cutting the pictures that come after the limit for them is reached."""
    text_size = picture_size = 0

    def kept_part(data: re.Match[str]) -> str:
        nonlocal text_size, picture_size
        if picture_size + len(data[0]) > MAX_PICTURE_CHARACTERS:
            return data[0][:8] + PICTURE_CUT  # it may start with the end of an escape, such as \n
        picture_size += len(data[0])
        text_size -= len(data[0])
        return data[0]

    kept = bytearray()  # as UTF-8, where an emoji does not widen the rest
    for piece in pieces:
        piece = _BASE64.sub(kept_part, piece)
        text_size += len(piece)
        if text_size > MAX_TEXT_CHARACTERS:
            raise Refusal(
                f"{name} has over {MAX_TEXT_CHARACTERS:,} characters of text. "
                "Clear its outputs, and remove pasted data and logs."
            )
        kept += piece.encode(errors="surrogatepass")
    return kept.decode(errors="surrogatepass")
