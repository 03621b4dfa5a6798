"""What the manual's pages hold: blocks of code, and commands within sentences."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]
GIVEN_INPUTS = [page for page in PAGES if page not in TUTORIALS]
"""The pages whose commands name files that the reader is taken to have."""
CARDS = [ROOT / "examples" / "README.md", *sorted(ROOT.glob("src/**/*.md"))]

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in _FENCED.findall(page.read_text(encoding="utf-8"))]


def prose(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))


def commands(block):
    """The arguments of each `trocar` line."""
    lines = map(str.strip, block.text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("trocar ")]


def mentions(page):
    """Commands in sentences and tables, which may leave out arguments or have placeholders."""
    return [shlex.split(found) for found in re.findall(r"`trocar\s([^`]+)`", prose(page))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]
