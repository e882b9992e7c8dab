"""The pieces of HTML that the notebook, Gradescope and the class's pages share."""

from __future__ import annotations

import re
from html import escape

from labgrade.report.pictures import Picture
from labgrade.report.text import clean


def prose(text: str) -> str:
    """Return a sentence as safe HTML, in which only `backticks` have a meaning: code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(clean(text)))


def image(picture: Picture) -> str:
    """Return an <img> that holds the picture itself, so that nothing is fetched."""
    style = "max-width:100%;margin-top:6px"
    return f'<img src="{picture.uri}" alt="{escape(picture.label)}" style="{style}">'
