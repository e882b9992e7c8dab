"""Derive help_en_es.tsv.xz, aligned sentences from LibreOffice's English and Spanish help.

Columns: English, Spanish, module (such as scalc), split (train, validation or test).
"""

import hashlib
import html
import re
from collections.abc import Iterator
from pathlib import Path

from packages import debian, write_table

ELEMENT = re.compile(r'<(p|h[1-6])\b[^>]*?\bid="((?:par|hd)_id[^"]*)"[^>]*>(.*?)</\1>', re.DOTALL)
SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-ZÁÉÍÓÚ¿¡])")
WORD = re.compile(r"[^\W\d_]+")


def paragraphs(page: Path) -> dict[str, list[str]]:
    """Return the sentences of each paragraph and heading, by the id that translations keep."""
    markup: dict[str, str] = {}
    for _, name, inner in ELEMENT.findall(page.read_text(encoding="utf-8")):
        markup.setdefault(name, inner)
    return {
        name: SENTENCE_BREAK.split(" ".join(html.unescape(re.sub("<[^>]+>", "", inner)).split()))
        for name, inner in markup.items()
        if "hidden" not in inner  # such text has one variant for each operating system
    }


def aligned(english: Path, spanish: Path) -> Iterator[tuple[str, str]]:
    """Yield a page's sentence pairs, from paragraphs with as many sentences on each side."""
    translations = paragraphs(spanish)
    for name, sentences in paragraphs(english).items():
        if len(translations.get(name, [])) == len(sentences):
            yield from zip(sentences, translations[name], strict=True)


def usable(english: tuple[str, ...], spanish: tuple[str, ...]) -> bool:
    """Say whether both sides are short and the Spanish is not merely the English left in place."""
    short = all(4 <= len(side) <= 16 for side in (english, spanish))
    return short and len(set(english) & set(spanish)) <= 0.3 * len(set(english))


def split_of(page: Path) -> str:
    """Split by page, since the sentences of one page resemble each other."""
    bucket = int(hashlib.sha256(page.as_posix().encode()).hexdigest(), 16) % 100
    return "test" if bucket < 12 else "validation" if bucket < 20 else "train"


def rows() -> Iterator[tuple[str, str, str, str]]:
    english_root, spanish_root = (
        debian(f"libreoffice-help-{code.lower()}") / "usr/share/libreoffice/help" / code / "text"
        for code in ("en-US", "es")
    )
    seen: set[tuple[str, ...]] = set()
    for page in sorted(path.relative_to(english_root) for path in english_root.rglob("*.html")):
        if not (spanish_root / page).exists():
            continue
        for pair in aligned(english_root / page, spanish_root / page):
            words = [tuple(WORD.findall(side.lower())) for side in pair]
            if usable(*words) and seen.isdisjoint(words):
                seen.update(words)
                yield *pair, page.parts[0], split_of(page)


if __name__ == "__main__":
    write_table("help_en_es.tsv.xz", rows())
