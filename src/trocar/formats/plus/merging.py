"""A transform put into a copy of a PLUS configuration, whose comments and layout stay as they are."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from trocar.core import limits
from trocar.core.arrays import Floats
from trocar.core.files import PathLike
from trocar.core.frames import frames_of
from trocar.formats.text import read_text
from trocar.formats.volumes import spelt

_SECTION = "CoordinateDefinitions"
_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")


class _Span(NamedTuple):
    tag: str
    attributes: dict[str, str]
    start: int
    inside: int
    end: int


def config_text(path: PathLike) -> bytes:
    """In UTF-8, and declared so."""
    text = read_text(path, limits.PLUS_CONFIG_BYTES).lstrip()
    return re.sub(r"""^(<\?xml[^>]*?encoding\s*=\s*["'])[^"']*""", r"\1UTF-8", text).encode()


def merged(text: bytes, name: str, matrix: Floats, attributes: Mapping[str, str]) -> bytes:
    """With this transform in place of any between the same two frames."""
    source, target = frames_of(name)
    for span in reversed(_spans(text)):
        if span.tag == "Transform" and {span.attributes.get("From"), span.attributes.get("To")} == {
            source,
            target,
        }:
            text = text[: span.start].rstrip() + text[span.end :]
    fields = {"From": source, "To": target, "Matrix": "  ".join(map(spelt, matrix)), **attributes}
    added = b"\n    " + ElementTree.tostring(ElementTree.Element("Transform", fields))
    spans = _spans(text)
    parent = next((span for span in spans if span.tag == _SECTION), None)
    if parent is None:
        parent, added = spans[-1], f"\n  <{_SECTION}>".encode() + added + f"\n  </{_SECTION}>".encode()
    if parent.inside == parent.end:
        return text[: parent.end - 2] + b">" + added + f"\n  </{parent.tag}>".encode() + text[parent.end :]
    return text[: parent.inside] + added + text[parent.inside :]


def _spans(text: bytes) -> list[_Span]:
    """Every element's place, in the order that they close."""
    parser, spans = expat.ParserCreate(), []
    opened: list[tuple[dict[str, str], int]] = []

    def after_tag(start: int) -> int:
        tag = _TAG.match(text, start)
        return tag.end() if tag else start

    def close(tag: str) -> None:
        attributes, start = opened.pop()
        inside = after_tag(start)
        end = inside if text.endswith(b"/>", 0, inside) else after_tag(parser.CurrentByteIndex)
        spans.append(_Span(tag, attributes, start, inside, end))

    parser.StartElementHandler = lambda _, attributes: opened.append((attributes, parser.CurrentByteIndex))
    parser.EndElementHandler = close
    parser.Parse(text, True)
    return spans
