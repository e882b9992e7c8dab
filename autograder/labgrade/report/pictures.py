"""Pictures in feedback: those that students paste into answers, and those that tests draw."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MAX_PICTURES = 8  # in one answer
_MAX_PIXELS = 16_000_000  # a 5K screenshot; decoding more could use up the grader's memory
_LONGEST_SIDES = (1600, 1200, 900, 600, 400, 200)
# What every browser shows and nothing runs, by how its content begins.
_FORMATS = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}
_HEADER = r"data:image/[\w.+-]{1,30};base64,"
_PASTED = re.compile(
    rf"""
      !\[(?P<caption>[^\[\]]{{0,1000}})\]\({_HEADER}(?P<markdown>[\w+/=\s]*)("[^"]{{0,200}}")?\)
    | <img\s[^<>]{{0,200}}?{_HEADER}(?P<html>[\w+/=\s]*)["'][^<>]{{0,200}}>
    | {_HEADER}(?P<bare>[\w+/=]*)
    """,
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Picture:
    """An image file in one of the formats that browsers show."""

    label: str  # what the text around it calls it
    format: str
    content: bytes

    @property
    def uri(self) -> str:
        """The picture as a data: URI, which needs no escaping in HTML."""
        return f"data:image/{self.format};base64,{base64.b64encode(self.content).decode()}"


def split_pictures(markdown: str) -> tuple[str, tuple[Picture, ...]]:
    """Return the text with "[picture 1]" and so on in place of each data: URI, and the pictures.

    A picture that is damaged, of another format or past `MAX_PICTURES` leaves only a remark.
    """
    pictures: list[Picture] = []

    def take(match: re.Match[str]) -> str:
        label = f"picture {len(pictures) + 1}"
        picture = _decoded(label, match["markdown"] or match["html"] or match["bare"] or "")
        if picture and len(pictures) < MAX_PICTURES:
            pictures.append(picture)
        else:
            label = "a picture that only the notebook shows"
        if match["caption"]:
            return f"[{label}: {match['caption']}]"
        return f"[{label}]"

    text = _PASTED.sub(take, markdown)
    return text, tuple(pictures)


def shrunk(picture: Picture, max_bytes: int) -> Picture | None:
    """Return the picture, as a smaller JPEG if it is over `max_bytes`, or None if that fails."""
    if len(picture.content) <= max_bytes:
        return picture
    try:
        image = _opaque_image(picture)
        for side in _LONGEST_SIDES:
            image.thumbnail((side, side))
            jpeg = io.BytesIO()
            image.save(jpeg, "jpeg", quality=70, optimize=True)
            if jpeg.tell() <= max_bytes:
                return Picture(picture.label, "jpeg", jpeg.getvalue())
    except Exception:  # a damaged file can raise nearly anything, and must not cost a grade
        return None
    return None


def drawn(label: str, draw: Callable[[], Any]) -> Picture | None:
    """Return the Matplotlib figure that `draw` makes, or None if it cannot be drawn."""
    png = io.BytesIO()
    try:
        draw().savefig(png, format="png", dpi=80)
    except Exception:  # a wrong result can have any shape
        return None
    return Picture(label, "png", png.getvalue())


def _decoded(label: str, encoded: str) -> Picture | None:
    try:
        content = base64.b64decode(f"{encoded}==")  # some editors drop the padding
    except ValueError:
        return None
    for name, signature in _FORMATS.items():
        if re.match(signature, content, re.DOTALL):
            return Picture(label, name, content)
    return None


def _opaque_image(picture: Picture) -> Any:
    """Decode a picture at the largest size that is used, with white behind what is transparent."""
    from PIL import Image, ImageOps

    size = (_LONGEST_SIDES[0], _LONGEST_SIDES[0])
    image = Image.open(io.BytesIO(picture.content), formats=[picture.format.upper()])
    image.draft("RGB", size)  # a large photograph is then decoded at a fraction of its size
    if image.width * image.height > _MAX_PIXELS:
        raise ValueError("too large to decode")
    image.thumbnail(size)
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
