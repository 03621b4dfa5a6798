"""Calibrating the head, from a picture's scale or from the needle's echo at known places."""

from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.core.samples import Kind
from trocar.core.validation import validated
from trocar.estimation.poses import is_known
from trocar.formats.points import missing_note
from trocar.formats.sources import open_source
from trocar.formats.tables import read_table
from trocar.procedures.vein.head import Cameras, Head

LEAST_TIPS, MOST_ERROR_MM = 6, 0.5
_TIP_COLUMNS = {
    "column_px": ("column_px", "col_px", "column", "col"),
    "row_px": ("row_px", "row"),
    "across_mm": ("across",),
    "depth_mm": ("depth", "down"),
}
_WIDTHS_MM = (2.0, 150.0)
_DEPTHS_MM = (2.0, 400.0)
_LEAST_UNSTATED_MM = 5.0
"""A smaller picture is more likely one in centimetres."""
_MOST_SCALE_RATIO = 1.5
_STATE_UNIT = "Give lengths in millimetres, or state the tips' unit, as in across_m and depth_m"
_LEAST_SPREAD = 0.03
"""Of the picture's size. Tips that lie nearer to one line say nothing of the scale across it."""


def fit_head(
    shape: tuple[int, int],
    *,
    spacing_mm: Sequence[float] | None = None,
    tips: tuple[Floats, Floats] | None = None,
    face_mm: tuple[float, float] = (20.0, 5.0),
    cameras: Cameras | None = None,
    sources: Sequence[Source] = (),
) -> Calibration:
    """`tips` are the echo's (column, row) and the robot's (across, down). A robot needs those and `cameras`.

    With only `spacing_mm` (across, down), the top middle of the picture is taken for the probe's origin.
    """
    error_mm = None
    if tips is not None:
        matrix, error_mm = _from_tips(*tips, shape)
    elif spacing_mm is not None:
        across, down = spacing_mm
        matrix = np.array([[across, 0, across * (1 - shape[1]) / 2], [0, down, down / 2]])
    else:
        raise InputError("the picture's scale is unknown", "Give --spacing, or --tips")
    parameters = {"shape": shape, "pixel_to_probe": matrix.tolist(), "error_mm": error_mm, "face_mm": face_mm}
    head = validated(Head, parameters | {"cameras": cameras})
    if not _WIDTHS_MM[0] <= head.width_mm <= _WIDTHS_MM[1]:
        remedy = "Give lengths in millimetres" if tips is None else _STATE_UNIT
        raise InputError(f"the picture would be {head.width_mm:.3g} mm wide", remedy)
    if tips is not None:
        _check_scale(np.linalg.norm(matrix[:, :2], axis=0), shape, spacing_mm)
    method = "not measured: the scale was given" if tips is None else "each tip left out in turn"
    return Calibration(
        procedure="vein",
        model="head",
        valid_range={"picture_px": list(shape), "picture_width_mm": head.width_mm},
        held_out={"rms_error_mm": error_mm, "method": method},
        fitted_from=list(sources),
        parameters=head.model_dump(mode="json"),
    )


def fit_files(
    picture: PathLike,
    *,
    spacing_mm: float | None = None,
    tips: PathLike | None = None,
    face_mm: tuple[float, float] = (20.0, 5.0),
    cameras: Cameras | None = None,
) -> Calibration:
    """`picture` is anything that the scanner saved at the size at which it streams.

    `tips` is a table with `column_px`, `row_px`, `across_mm` and `depth_mm`. What was left out of it is in
    the result's `held_out["notes"]`.
    """
    source = open_source(picture)
    rows, columns = source.stream(None, Kind.IMAGE).shape[:2]
    spacing = source.spacing_mm if spacing_mm is None else (spacing_mm, spacing_mm)
    if tips is None:
        with blamed_on(picture):
            return fit_head(
                (rows, columns), spacing_mm=spacing and spacing[:2], face_mm=face_mm, cameras=cameras
            )
    table = read_table(tips)
    names = []
    for wanted, stems in _TIP_COLUMNS.items():
        if (name := table.find(*stems)) is None:
            raise unknown_name("column", wanted, table.names, file=tips)
        names.append(name)
    cells = np.c_[table.numbers(names[:2]), table.numbers(names[2:], "mm")]
    notes = [*table.notes, *missing_note(table.path, cells, table.place, "tips")]
    cells = cells[is_known(cells)]
    sources = [Source.from_file(table.path, len(cells))] if table.path else []
    with blamed_on(tips):
        fitted = fit_head(
            (rows, columns),
            spacing_mm=spacing and spacing[:2],
            tips=(cells[:, :2], cells[:, 2:]),
            face_mm=face_mm,
            cameras=cameras,
            sources=sources,
        )
        width_mm = fitted.valid_range["picture_width_mm"]
        if width_mm < _LEAST_UNSTATED_MM and not table.unit(names[2]):
            raise InputError(
                f"no unit is stated, and the picture would be {width_mm:.3g} mm wide", _STATE_UNIT
            )
    if notes:
        notes.append(f"{len(cells)} of {len(table)} tips were used.")
        return fitted.model_copy(update={"held_out": fitted.held_out | {"notes": notes}})
    return fitted


def _check_scale(pixel_mm: Floats, shape: tuple[int, int], spacing_mm: Sequence[float] | None) -> None:
    if not _DEPTHS_MM[0] <= (depth_mm := pixel_mm[1] * shape[0]) <= _DEPTHS_MM[1]:
        raise InputError(f"the picture would be {depth_mm:.3g} mm deep", _STATE_UNIT)
    if spacing_mm is not None and abs(np.log(pixel_mm / spacing_mm)).max() > np.log(_MOST_SCALE_RATIO):
        sizes = [f"{across:.3g} by {down:.3g} mm" for across, down in (pixel_mm, spacing_mm)]
        cause = f"the tips make a pixel {sizes[0]}, and the picture's own scale is {sizes[1]}"
        raise InputError(cause, f"{_STATE_UNIT}. If the tips are right, give their scale with --spacing")


def _from_tips(pixels: Floats, places_mm: Floats, shape: tuple[int, int]) -> tuple[Floats, float]:
    remedy = f"Give {LEAST_TIPS} or more, at several depths and places across"
    if len(pixels) < LEAST_TIPS:
        raise InputError(f"there are only {len(pixels)} tips", remedy)
    if (outside := ((pixels < -1) | (pixels > shape[::-1])).any(axis=1)).any():
        column, row = pixels[outside.argmax()]
        cause = (
            f"the tip at column {column:g} and row {row:g} is outside the picture of {shape[1]} by {shape[0]}"
        )
        raise InputError(cause, "Give the picture in which the tips were marked")
    design = np.c_[pixels, np.ones(len(pixels))]
    solver = np.linalg.pinv(design)
    leverage = np.einsum("ij,ji->i", design, solver)
    if np.linalg.eigvalsh(np.cov(pixels.T))[0] < (_LEAST_SPREAD * max(shape)) ** 2 or leverage.max() > 0.99:
        raise InputError("the tips lie on one line, or all but one do", remedy)
    matrix = solver @ places_mm
    left_out_mm = np.linalg.norm(design @ matrix - places_mm, axis=1) / (1 - leverage)
    error_mm = float(np.sqrt(np.mean(left_out_mm**2)))
    if error_mm > MOST_ERROR_MM:
        cause = f"the tips disagree by {error_mm:.2g} mm, and a small vein allows {MOST_ERROR_MM}"
        column, row = pixels[left_out_mm.argmax()]
        raise InputError(cause, f"Check the one at column {column:g} and row {row:g}, which fits worst")
    return matrix.T, error_mm
