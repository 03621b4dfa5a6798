"""A scan's surface and the places on it, from files and options that may each be in LPS or RAS."""

import os.path
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trocar.cli.scan_options import numbers
from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.frames import RAS_TO_LPS, Axes, apply, to_lps
from trocar.core.units import factor
from trocar.estimation.clouds import sheet_around
from trocar.estimation.poses import is_known
from trocar.formats.meshes import Mesh
from trocar.formats.points import Points, is_table, points_of, read_points, read_surface
from trocar.formats.tables import Table, read_table
from trocar.procedures.scan.samples import SMALLEST_MESH_MM
from trocar.procedures.scan.settings import MOST_PLACES, Settings
from trocar.procedures.scan.surface import Surface
from trocar.studies.report import Report

_SHORTEST_PATH_MM = 0.5


class Region(NamedTuple):
    """In millimetres, and in LPS if the mesh states its axes."""

    mesh: Mesh
    centre_mm: list[float]
    axes: Axes
    unit: str
    notes: list[str]
    path_uv_mm: Floats | None = None
    curve: Points | None = None
    """A path of points on the mesh, which has no (u, v) until the patch is cut."""


def read_region(path: Path, centre: str, unit: str, drawn: Path | None) -> Region:
    """`centre` is X,Y,Z, or a file with one point."""
    mesh, axes, normals, notes = read_surface(path)
    mesh = mesh._replace(vertices_mm=factor(unit, "mm") * mesh.vertices_mm)
    if os.path.isfile(centre):  # noqa: PTH113 (pathlib raises on a name that is too long)
        marked = _beside_mesh(read_points(centre, unit), axes)
        if len(marked) != 1:
            raise InputError(f"it has {len(marked)} points", "Give the centre alone", file=centre)
        centre_mm = marked[0]
    else:
        centre_mm = _typed("--center", centre, 3, axes) * factor(unit, "mm")
    region = Region(mesh, centre_mm.tolist(), axes, unit, list(notes))
    if drawn is not None:
        region = _with_path(region, drawn)
    if axes:
        turned = ", and was turned to LPS" if axes == "RAS" else ""
        at = ", ".join(f"{part:g}" for part in apply(RAS_TO_LPS, centre_mm))
        region.notes.append(f"{path.name} states {axes}{turned}. 3D Slicer shows the centre at {at} (RAS).")
    if len(mesh.triangles):
        return region
    if (size := np.linalg.norm(np.ptp(mesh.vertices_mm, axis=0))) < SMALLEST_MESH_MM:
        cause = f"the point cloud is {size:.3g} mm across, so it seems to be in other units"
        raise InputError(cause, "Give --unit", file=path)
    with blamed_on(path):
        sheet = Mesh(*sheet_around(mesh.vertices_mm, centre_mm, normals))
    count = len(mesh.vertices_mm)
    region.notes.append(f"A surface was laid over the side of the {count} points that holds the centre.")
    return region._replace(mesh=sheet)


def route(region: Region, pattern: str, keep_out: list[str] | None) -> dict[str, Any]:
    """The settings that say where the probe goes, but for a curve."""
    balls = {"keep_out_balls_mm": [_ball_mm(region, text) for text in keep_out or ()]}
    if region.path_uv_mm is None:
        return {"pattern": pattern, **balls}
    return {"pattern": "drawn", "path_uv_mm": region.path_uv_mm.tolist(), **balls}


def along_curve(settings: Settings, region: Region, surface: Surface) -> Settings:
    """`surface` must be the very one that is planned on, since another cut may turn u and v."""
    if region.curve is None:
        return settings
    places = np.array([surface.locate(point)[:2] for point in _beside_mesh(region.curve, region.axes)])
    if not (known := is_known(places)).all():
        remedy = "Put it on the mesh within --radius, and check its unit, and LPS against RAS"
        place = region.curve.place(int(known.argmin()))
        raise InputError("this point is off the surface", remedy, file=region.curve.path, place=place)
    return settings.model_copy(update={"pattern": "drawn", "path_uv_mm": list(map(tuple, places.tolist()))})


def with_notes(report: Report, region: Region) -> Report:
    return replace(report, notes=[*report.notes, *region.notes])


def _ball_mm(region: Region, text: str) -> list[float]:
    """Of `--keep-out`, whose radius is always in millimetres."""
    *middle, radius_mm = _typed("--keep-out", text, 4, region.axes).tolist()
    return [*(factor(region.unit, "mm") * part for part in middle), radius_mm]


def _with_path(region: Region, path: Path) -> Region:
    table = read_table(path) if is_table(path) else None
    if table is not None and (table.find("u") or table.find("v") or len(table.names) < 3):
        return region._replace(path_uv_mm=_drawn(table), notes=[*region.notes, *table.notes])
    curve = read_points(path, region.unit) if table is None else points_of(table, region.unit)
    if not 2 <= (count := len(curve.positions_mm)) <= MOST_PLACES:
        raise InputError(f"the path has {count:,} point(s)", f"Give 2 to {MOST_PLACES:,}", file=path)
    return region._replace(curve=curve, notes=[*region.notes, *curve.notes])


def _drawn(table: Table) -> Floats:
    names = [name for name in map(table.find, "uv") if name]
    if len(names) != 2:
        raise InputError("a path needs the columns u and v", "Name them u_mm and v_mm", file=table.path)
    places = table.numbers(names, "mm")
    if not (known := is_known(places)).all():
        raise InputError(
            "u or v is missing", "Fill it in", file=table.path, place=table.place(int(known.argmin()))
        )
    if 0 < (span := np.ptp(places, axis=0).max()) < _SHORTEST_PATH_MM and not all(map(table.unit, names)):
        cause = f"no unit is stated, and the path would span {span:.3g} mm"
        raise InputError(cause, "State it, as in u_m and v_m", file=table.path)
    return places


def _typed(option: str, text: str, count: int, mesh_axes: Axes) -> Floats:
    """Numbers whose first three are a point: in the mesh file's own axes, unless after `ras:` or `lps:`."""
    prefix, rest = text[:4].upper(), text[4:]
    axes: Axes = "RAS" if prefix == "RAS:" else "LPS" if prefix == "LPS:" else None
    found = np.array(numbers(option, rest if axes else text, count))
    found[:3] = apply(to_lps(axes or mesh_axes), found[:3])
    return found


def _beside_mesh(points: Points, mesh_axes: Axes) -> Floats:
    """Points that state no axes are in the mesh file's. A mesh that states none is LPS, as Slicer has it."""
    if not (known := is_known(points.positions_mm)).all():
        place = points.place(int(known.argmin()))
        raise InputError("this point is missing", "Place or delete it", file=points.path, place=place)
    return apply(to_lps(None if points.axes else mesh_axes), points.positions_mm)
