"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable
from typing import Literal

import polars as pl

from trocar.core.units import unit_named

DecimalMark = Literal[".", ","] | None

MISSING = frozenset(
    ["", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--", "\u2013", "\u2014"]
)
SPREAD = re.compile(r"[-+]?[\d.,]+ ?\w* ?(?:(?:±|\+/?-) ?[\d.,]+ ?\w*|\([\d.,]+\))")
"""A mean with its spread, as in `0.15 ± 0.03`."""
_FLAGS = {"true": "1", "false": "0"}
_GROUPS = r"\d{1,3}(?:[.,'\u2019 \u00a0\u202f]\d{3})+(?:[.,]\d+)?"
_NUMBER = re.compile(rf"[-+\u2212]?(?:{_GROUPS}|\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][-+\u2212]?\d+)?")
_MOMENT = re.compile(
    r"\d{1,4}[-/.]\w{1,9}[-/.]\d{2,4}(?:[T ]+\d+:[\d:.,]+ ?[\w+:-]*)?|\d+:\d\d[\d:.,]*(?: ?[AP]M)?"
)
_GROUPED = {mark: rf"^[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+$" for mark in ".,"}
_DECIMAL = {
    ".": r"^[-+]?(?:\d{1,3}(?:,\d{3})+|\d*)\.\d+(?:e[-+]?\d+)?$",
    ",": r"^[-+]?(?:\d{1,3}(?:\.\d{3})+|\d*),\d+(?:e[-+]?\d+)?$",
}


def is_value(cell: str) -> bool:
    """Whether a stripped cell is a number, a date or a time of day."""
    return bool(_NUMBER.fullmatch(cell) or _MOMENT.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not is_value(cell) and cell.casefold() not in MISSING


def is_word(cell: str) -> bool:
    """Text that could name a column, unlike `3 mm` or `(0.5)`."""
    return is_text(cell) and not re.match(r"\W*\d[\d.,]*(?:$|\W)", cell)


def unit_in(cell: str) -> str:
    """What follows the number in `3 mm`, if it is a unit."""
    suffix = re.fullmatch(r"[-+]?[\d.,]+\s*(\D.*)", cell.strip())
    return suffix[1] if suffix and unit_named(suffix[1]) else ""


def decimal_mark(cells: Iterable[str]) -> DecimalMark:
    """The mark that these cells prove to be the decimal one. `1,234` proves nothing, `0,234` does."""
    sample = pl.Series(list(cells), dtype=pl.String).str.to_lowercase()
    point, comma = _proves(sample, "."), _proves(sample, ",")
    return None if point == comma else "." if point else ","


def to_floats(cells: pl.Series, mark: DecimalMark) -> tuple[pl.Series, pl.Series]:
    """The numbers in a column of text, and which cells are neither a number nor empty.

    `mark` is the file's decimal mark. A cell such as `1,234` is left unread if nothing tells what it means.
    """
    values = cells.cast(pl.Float64, strict=False)
    if mark != "," and values.null_count() == cells.null_count():
        return values, pl.repeat(False, len(cells), eager=True)
    spelt = (
        cells.str.normalize("NFKC")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace_all("\u2212", "-", literal=True)
    )
    missing = spelt.is_in(list(MISSING)).fill_null(True)
    spelt = spelt.replace(_FLAGS).str.replace_all("\\b['\u2019 ](\\d{3})", "${1}")
    spelt = spelt.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")
    point, comma = _proves(spelt, "."), _proves(spelt, ",")
    if point != comma:
        mark = "." if point else ","
    cell = pl.col("cell")
    grouped_by_commas = cell.str.contains(_GROUPED[","])
    # Among decimal commas `1.234` is a thousand only if other cells group their digits beyond doubt.
    doubtful = (mark is None) & grouped_by_commas
    if mark == "," and not spelt.str.contains(r"\.\d{3}[.,]").any():
        doubtful = cell.str.contains(_GROUPED["."])
    commas_group = cell.str.contains(_DECIMAL["."]) & ~cell.str.contains(_GROUPED["."]) | (
        (mark == ".") & grouped_by_commas
    )
    points_group = cell.str.contains(_DECIMAL[","]) | ((mark == ",") & cell.str.contains(_GROUPED["."]))
    cleaned = (
        pl.when(doubtful)
        .then(None)
        .when(commas_group)
        .then(cell.str.replace_all(",", "", literal=True))
        .when(points_group)
        .then(cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .otherwise(cell)
    )
    values = spelt.to_frame("cell").select(cleaned.cast(pl.Float64, strict=False)).to_series()
    return values, values.is_null() & ~missing


def _proves(cells: pl.Series, mark: str) -> bool:
    return (cells.str.contains(_DECIMAL[mark]) & ~cells.str.contains(_GROUPED[mark])).any()
