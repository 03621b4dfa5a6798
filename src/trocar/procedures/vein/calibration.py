"""`fit` and `load`: the head's calibration, which says where each ultrasound pixel lies under the probe."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np
import polars as pl

from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError, blamed_on, unknown_name
from trocar.core.files import PathLike
from trocar.core.samples import Kind
from trocar.core.validation import validated
from trocar.estimation.poses import is_known
from trocar.formats.points import missing_note
from trocar.formats.report import Plot, Report, Verdict, source_of
from trocar.formats.sources import open_source
from trocar.formats.tables import Table, TableLike, as_table
from trocar.formats.tool_calibration import read_transform
from trocar.ultrasound.vascular.head import Head
from trocar.ultrasound.vascular.head_fitting import (
    GOOD_ERROR_MM,
    STATE_UNIT,
    check_scale,
    fit_tips,
    scaled_picture,
)
from trocar.vision.forearm import Cameras

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS = {"column_px": ("column_px", "col_px", "column", "col"), "row_px": ("row_px", "row")}
_TIPS = {**_PIXELS, "across_mm": ("across",), "depth_mm": ("depth", "down")}
_ADVICE_ALONE = 'advice alone, with mode = "advice"'
_LEAST_UNSTATED_MM = 5.0
"""A smaller picture is more likely one in centimetres."""


class HeadCalibration(Calibration):
    """Where the ultrasound picture lies under the probe, and where the cameras are."""

    def predict(self, data: TableLike) -> pl.DataFrame:
        """`across_mm` and `depth_mm` under the probe's middle, for each `column_px` and `row_px`."""
        table, names = _columns(data, _PIXELS)
        pixels = table.numbers(names)
        return pl.DataFrame(np.c_[pixels, self.parameters_as(Head).places_mm(pixels)], [*_TIPS], orient="row")

    def report(self) -> Report:
        head = self.parameters_as(Head)
        use = "a robot, or advice alone" if head.cameras and head.error_mm is not None else _ADVICE_ALONE
        notes = [
            f"The error is {self.held_out['method']}.",
            f"It is for {use}.",
            *self.held_out.get("notes", []),
        ]
        figures = {**self.valid_range, "held_out_rms_error_mm": head.error_mm}
        plots = [Plot("The picture under the probe", self._draw)]
        return Report(
            "Cannulation head", "your data", figures, notes=notes, plots=plots, verdict=self._verdict(head)
        )

    def _verdict(self, head: Head) -> Verdict:
        source = source_of(*(each.name for each in self.fitted_from))
        if head.error_mm is None:
            finding = (
                f"For advice alone: the picture is {head.width_mm:.3g} mm wide at the scale that was given"
            )
            remedy = "A robot needs the needle placed in the picture: fit again with --tips"
            return Verdict(head.cameras is None, finding, remedy, "none for advice; tips for a robot", source)
        finding = f"On tips left out of the fit, the error is {head.error_mm:.2f} mm RMS"
        remedy = "Mark the tips again, more of them, each where its echo is brightest"
        tolerance = f"{GOOD_ERROR_MM} mm RMS, which keeps the needle within a vein of 1 mm"
        return Verdict(head.error_mm <= GOOD_ERROR_MM, finding, remedy, tolerance, source)

    def plot(self) -> "Figure":
        return self.report().figure()

    def _draw(self, figure: "Figure") -> None:
        head = self.parameters_as(Head)
        axes = figure.add_subplot(xlabel="across, mm", ylabel="depth, mm", aspect=1)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * head.shape[::-1] - 0.5
        axes.fill(*head.places_mm(corners).T, color="0.9", label="picture")
        axes.plot(np.array([-0.5, 0.5]) * head.face_mm[0], [0, 0], "k", linewidth=4, label="probe's face")
        if tips_mm := self.held_out.get("tips_mm"):
            across_mm, depth_mm = np.transpose(tips_mm)
            dots = axes.scatter(across_mm, depth_mm, c=self.held_out["errors_mm"], vmin=0, label="tips")
            figure.colorbar(dots, panchor=False, label="error when left out, mm")
        axes.invert_yaxis()
        axes.legend(loc="lower right")


def load(path: PathLike) -> HeadCalibration:
    """Open a calibration that `fit` saved."""
    return cast(HeadCalibration, HeadCalibration.load(path, "vein"))


def fit(
    data: PathLike | Floats,
    *,
    spacing: float | None = None,
    tips: TableLike | None = None,
    face: Sequence[float] = (20.0, 5.0),
    cameras: Sequence[float] | None = None,
    hand_eye: PathLike | Floats | None = None,
    hidden: Sequence[float] = (0, 0, 0, 0),
) -> HeadCalibration:
    """As `trocar vein fit`. `data` is a picture at the size at which the scanner streams: a file or an array.

    `tips` has `column_px`, `row_px`, `across_mm` and `depth_mm`, in that order if it is a plain array.
    `cameras` is their width, height, `focal_px`, `baseline_mm` and `far_mm`, and `hand_eye` is CameraToProbe.
    """
    shape, stated_mm = _picture(data)
    spacing_mm = stated_mm if spacing is None else (spacing, spacing)
    given: dict[str, Any] = {"spacing_mm": spacing_mm, "face_mm": face}
    given["cameras"] = _cameras(cameras, hand_eye, hidden)
    if tips is None:
        with blamed_on(data if _is_path(data) else "data"):
            fitted = fit_head(shape, **given)
        fitted.fitted_from.extend(
            [Source.from_file(data, 0)] if _is_path(data) and Path(data).is_file() else []
        )
        return fitted
    table, names = _columns(tips, _TIPS)
    cells = np.c_[table.numbers(names[:2]), table.numbers(names[2:], "mm")]
    notes = [*table.notes, *missing_note(table.path, cells, table.place, "tips")]
    cells = cells[is_known(cells)]
    with blamed_on(table.path):
        fitted = fit_head(shape, tips=(cells[:, :2], cells[:, 2:]), **given)
        if (width_mm := fitted.valid_range["picture_width_mm"]) < _LEAST_UNSTATED_MM and not table.unit(
            names[2]
        ):
            raise InputError(
                f"no unit is stated, and the picture would be {width_mm:.3g} mm wide", STATE_UNIT
            )
    fitted.fitted_from.append(
        Source.from_file(table.path, len(cells)) if _is_path(tips) else Source(name="data", rows=len(cells))
    )
    if notes:
        fitted.held_out["notes"] = [*notes, f"{len(cells)} of {len(table)} tips were used."]
    return fitted


def fit_head(
    shape: tuple[int, int],
    *,
    spacing_mm: Sequence[float] | None = None,
    tips: tuple[Floats, Floats] | None = None,
    face_mm: tuple[float, float] = (20.0, 5.0),
    cameras: Cameras | None = None,
) -> HeadCalibration:
    """`tips` are the echo's (column, row) and the robot's (across, down). A robot needs `cameras` too."""
    held_out: dict[str, Any] = {"method": "not measured: the scale was given"}
    if tips is None:
        matrix, error_mm = scaled_picture(shape, spacing_mm), None
    else:
        matrix, error_mm, errors_mm = fit_tips(*tips, shape)
        held_out = {
            "method": "each tip left out in turn",
            "tips_mm": tips[1].tolist(),
            "errors_mm": errors_mm.tolist(),
        }
    parameters = {"shape": shape, "pixel_to_probe": matrix.tolist(), "error_mm": error_mm, "face_mm": face_mm}
    head = validated(Head, parameters | {"cameras": cameras})
    check_scale(head, spacing_mm)
    return HeadCalibration(
        procedure="vein",
        model="head",
        valid_range={"picture_px": list(shape), "picture_width_mm": head.width_mm},
        held_out={"rms_error_mm": error_mm, **held_out},
        fitted_from=[],
        parameters=head.model_dump(mode="json"),
    )


def _is_path(given: object) -> TypeGuard[PathLike]:
    return isinstance(given, str | os.PathLike)


def _picture(data: PathLike | Floats) -> tuple[tuple[int, int], Sequence[float] | None]:
    """Its rows and columns, and any scale that it states."""
    if _is_path(data):
        source = open_source(data)
        rows, columns = source.stream(None, Kind.IMAGE).shape[:2]
        return (rows, columns), source.spacing_mm and source.spacing_mm[:2]
    if not isinstance(data, np.ndarray) or data.ndim not in (2, 3):
        remedy = "Give one of the scanner's frames, as a file or an array, and a table of tips as tips="
        raise InputError(f"this {type(data).__name__} is not a picture", remedy)
    return (data.shape[0], data.shape[1]), None


def _cameras(
    numbers: Sequence[float] | None, hand_eye: PathLike | Floats | None, hidden_px: Sequence[float]
) -> Cameras | None:
    if (numbers is None) != (hand_eye is None):
        raise InputError("--cameras and --hand-eye go together", "Give both, or neither for advice alone")
    if numbers is None:
        return None
    if np.shape(numbers) != (5,):
        raise InputError("cameras takes five numbers", "Give width, height, focal_px, baseline_mm and far_mm")
    to_probe = read_transform(hand_eye) if _is_path(hand_eye) else np.asarray(hand_eye)
    given = dict(zip(("focal_px", "baseline_mm", "far_mm"), numbers[2:], strict=True))
    placed = {"shape": tuple(numbers[1::-1]), "to_probe": to_probe.tolist(), "hidden_px": hidden_px}
    return validated(Cameras, given | placed, place="cameras")


def _columns(data: TableLike, wanted: dict[str, tuple[str, ...]]) -> tuple[Table, list[str]]:
    """The table, and its name for each column that is wanted."""
    if isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and not data.dtype.names):
        columns = np.atleast_2d(np.asarray(data, object)).T.tolist()
        if len(columns) != len(wanted):
            raise InputError(f"the array has {len(columns)} columns", f"Give {', '.join(wanted)}")
        data = dict(zip(wanted, columns, strict=True))
    table, names = as_table(data), []
    for column, stems in wanted.items():
        if (name := table.find(*stems)) is None:
            raise unknown_name("column", column, table.names, file=table.path)
        names.append(name)
    return table, names
