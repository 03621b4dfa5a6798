"""Depth from points marked on a cross-section, and the table of cuts that it goes into."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat

from trocar.core.errors import InputError
from trocar.core.estimate import Estimate
from trocar.core.files import PathLike, atomic_path
from trocar.core.units import factor
from trocar.core.validation import Schema
from trocar.formats.tables import Table, read_table, write_table
from trocar.procedures.laser.cut_tables import column_for, unit_of
from trocar.procedures.laser.cuts import DEEPEST_MM

_CLICK_SD_PX = 1.5
_SHORTEST_PX = 10.0

_Point = tuple[float, float]


class Marks(Schema):
    """Points in pixels."""

    scale_bar: tuple[_Point, _Point]
    scale_mm: PositiveFloat
    surface: Annotated[list[_Point], Field(min_length=2, max_length=200)]
    """On the uncut surface, on both sides of the crater."""
    floor: _Point
    obliquity_rad: Annotated[float, Field(ge=0, le=math.radians(60))] = 0.0
    """How far the plane of the section leans from the beam's direction."""
    screen_pixel_px: PositiveFloat = 1.0
    """How many of the image's pixels lay under one of the screen's as the points were clicked."""


def measure_depth(marks: Marks) -> Estimate:
    """The floor's distance from the line through the surface, however that lies in the image.

    The interval covers the marking of the points, not any distortion of the specimen.
    """
    bar_px, coarsest_px = math.dist(*marks.scale_bar), max(marks.screen_pixel_px, 1.0)
    click_px2 = (_CLICK_SD_PX * coarsest_px) ** 2
    surface = np.array(marks.surface)
    middle = surface.mean(axis=0)
    along, normal = np.linalg.svd(surface - middle)[2]
    places, heights = (surface - middle) @ along, (surface - middle) @ normal
    if min(bar_px, np.ptp(places)) < _SHORTEST_PX * coarsest_px:
        raise InputError(
            "the ends of the scale bar, or the surface points, are too close", "Mark them further apart"
        )
    floor_place, depth_px = (marks.floor - middle) @ along, abs((marks.floor - middle) @ normal)
    if not places.min() < floor_place < places.max():
        raise InputError(
            "the floor is not between the surface points", "Mark the surface on both sides of it"
        )

    surface_px2 = max(click_px2, heights @ heights / max(len(surface) - 2, 1))
    line_px2 = surface_px2 * (1 / len(surface) + floor_place**2 / (places @ places))
    sd_px = math.sqrt(line_px2 + click_px2 * (1 + 2 * (depth_px / bar_px) ** 2))
    mm_per_px = marks.scale_mm / bar_px * math.cos(marks.obliquity_rad)
    depth_mm, reach_mm = float(depth_px * mm_per_px), 1.96 * sd_px * mm_per_px
    check_in_mm("the cut's depth", depth_mm)
    check_in_mm("the scale bar", marks.scale_mm)
    return Estimate.between(depth_mm, max(0.0, depth_mm - reach_mm), depth_mm + reach_mm)


def check_in_mm(what: str, length_mm: float) -> None:
    """A scale bar is mostly labelled in micrometres, and its number is easily copied as it stands."""
    if not 0 <= length_mm < DEEPEST_MM:
        cause = f"{what} cannot be {length_mm:.4g} mm"
        raise InputError(cause, "Give the scale bar's length in mm: 500 um is 0.5")


def append_cut(path: PathLike, cut: Mapping[str, Any]) -> None:
    """Add a row in the table's own columns and units, or start the table. Its other rows stay as they are."""
    check_in_mm("the cut's depth", cut.get("depth_mm", 0.0))
    if not Path(path).exists():
        write_table(path, {name: [value] for name, value in cut.items()})
        return
    content = Path(path).read_bytes()
    row = row_for(path, cut)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content + (b"" if content.endswith(b"\n") else b"\n") + row)


def row_for(path: PathLike, cut: Mapping[str, Any]) -> bytes:
    """The line that `append_cut` would add to a table, which must have a column for each setting."""
    table, content = read_table(path), Path(path).read_bytes()
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    separator = next(
        (mark for mark in ",;\t" for cells in csv.reader(lines, delimiter=mark) if _is_header(cells, table)),
        None,
    )
    if separator is None:
        raise InputError("a row cannot be added to this kind of file", "Save it as UTF-8 CSV", file=path)
    cells = dict.fromkeys(table.names, "")
    for ours, value in cut.items():
        name = table.find("image") if ours == "image" else column_for(table, ours)
        if name is None and ours != "image":
            raise InputError(f"there is no column for {ours}", "Add one, or leave the option out", file=path)
        if name and isinstance(value, str):
            cells[name] = f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value
        elif name:
            unit = unit_of(ours)
            scale = factor(unit, table.unit(name) or unit) if unit else 1.0
            cells[name] = f"{value * scale:.6g}".replace(".", table.decimal_mark or ".")
    for ours in ("power_w", "mode", "tissue", "laser", "scan_time_ms", "length_mm"):
        if ours not in cut and (name := column_for(table, ours)) and any(table.text(name)):
            raise InputError(
                f"the table records {ours}, which was not given", "Give it as an option", file=path
            )
    line = io.StringIO()
    ending = "\r\n" if b"\r\n" in content else "\n"
    csv.writer(line, delimiter=separator, lineterminator=ending).writerow(cells.values())
    return line.getvalue().encode()


def _is_header(cells: list[str], table: Table) -> bool:
    return [" ".join(cell.split()) for cell in cells] == table.names
