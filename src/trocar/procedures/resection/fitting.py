"""Joining the parts' calibrations into one, and judging whether they can remove a lesion together."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trocar.core import frames
from trocar.core.arrays import Floats
from trocar.core.calibration import Calibration, Source
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.validation import validated
from trocar.formats.report import Plot, Report, Verdict, source_of
from trocar.formats.stereo_calibration import LengthUnit, read_stereo_calibration
from trocar.formats.tool_calibration import read_transform
from trocar.models.ablation import DepthModel
from trocar.models.respiration.parameters import Parameters
from trocar.models.tendon import Model
from trocar.procedures.resection.calibration import Parts
from trocar.procedures.resection.settings import MARGIN_MM
from trocar.procedures.scan.camera_site import StereoPair

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ASIDE_MM, _DISTANCES_MM, _MOST_TILT_DEG = 5.0, (5.0, 20.0), 25.0
_MEAN_TO_95 = 1.8
"""Of a distance whose axes are normal."""


@dataclass(frozen=True)
class FittedRig:
    """What `fit` returns: the calibration of the whole rig, with the report on its placing."""

    calibration: Calibration
    report: Report

    def save(self, path: PathLike) -> None:
        self.calibration.save(path)

    def plot(self) -> "Figure":
        return self.report.figure()


def fit(
    *,
    scan: PathLike,
    breathing: PathLike,
    tendon: PathLike,
    laser: PathLike,
    base_to_tracker: PathLike | Floats,
    beam_radius: float,
    beam_focus: float,
    beam_spread: float = 0.0,
    stereo: Sequence[PathLike] = (),
    baseline_unit: LengthUnit | None = None,
    camera_to_tracker: PathLike | Floats | None = None,
    organ_to_tracker: PathLike | Floats | None = None,
) -> FittedRig:
    """The keywords are the options of `trocar resection fit`. A transform is a file or a 4x4 matrix."""
    files = {"scan": scan, "breathing": breathing, "tendon": tendon, "laser": laser}
    loaded = {name: Calibration.load(file, name) for name, file in files.items()}
    DepthModel.from_calibration(loaded["laser"])
    marker_mm = loaded["breathing"].parameters_as(Parameters).pattern.centre_mm
    if len(marker_mm) != 3:
        raise InputError("its target is not a point", "Fit it to the marker's x, y and z", file=breathing)
    given = {
        "stereo": StereoPair.of(read_stereo_calibration(*stereo, unit=baseline_unit)) if stereo else None,
        "camera_to_tracker": None if camera_to_tracker is None else _matrix(camera_to_tracker),
        "base_to_tracker": _matrix(base_to_tracker),
        "organ_to_tracker": _matrix(np.eye(4) if organ_to_tracker is None else organ_to_tracker),
        "marker_mm": marker_mm,
        "beam_radius_mm": beam_radius,
        "beam_focus_mm": beam_focus,
        "beam_spread_rad": beam_spread,
    }
    parts, error95_mm = validated(Parts, loaded | given), _error95_mm(base_to_tracker)
    held_out = {"method": "that of the arm's registration to the tracker", "registration95_mm": error95_mm}
    calibration = calibration_of(parts, held_out, [Source.from_file(file, 1) for file in files.values()])
    return FittedRig(calibration, _report(parts, error95_mm, source_of(*files.values())))


def calibration_of(
    parts: Parts, held_out: Mapping[str, object] | None = None, sources: Sequence[Source] = ()
) -> Calibration:
    return Calibration(
        procedure="resection",
        model="composition",
        valid_range={"devices": "fixed where they were registered"},
        held_out=dict(held_out or {"method": "each part has its own"}),
        fitted_from=list(sources),
        parameters=parts.model_dump(mode="json", by_alias=True),
    )


def _matrix(transform: PathLike | Floats) -> object:
    return (read_transform(transform) if isinstance(transform, str | os.PathLike) else transform).tolist()


def _error95_mm(transform: PathLike | Floats) -> float | None:
    if isinstance(transform, str | os.PathLike):
        with suppress(InputError, KeyError):  # Only trocar's own files state one.
            return _MEAN_TO_95 * float(Calibration.load(transform, "calibrate").held_out["held_out_mm"])
    return None


def _report(parts: Parts, error95_mm: float | None, source: str) -> Report:
    tool, to_tissue = Model.from_calibration(parts.tendon), np.linalg.inv(parts.tissue_to_tracker())
    middle = np.array([(motor.lower + motor.upper) / 2 for motor in tool.parameters.motors])
    tip_mm = frames.apply(to_tissue.astype(float), tool.move(middle)[0])
    aside_mm, distance_mm = math.hypot(*tip_mm[:2]), float(tip_mm[2])
    tilt_deg = math.degrees(math.acos(min(abs(to_tissue[2, 2]), 1.0)))
    nearest_mm, furthest_mm = _DISTANCES_MM
    is_placed = aside_mm <= _MOST_ASIDE_MM and nearest_mm <= distance_mm <= furthest_mm
    place = f"The tool's tip rests {distance_mm:.1f} mm over the site and {aside_mm:.1f} mm aside"
    if not is_placed:
        finding, remedy = place, "Check the registrations, or move the tool's holder and calibrate it again"
    elif tilt_deg > _MOST_TILT_DEG:
        finding = f"The tracker's z axis is {tilt_deg:.0f}° from the site's normal"
        remedy = "Calibrate the tool in a frame whose z runs along its shaft"
    elif error95_mm is None:
        finding = "The arm's registration to the tracker states no error"
        remedy = "Make it with 'trocar calibrate landmarks', and save it as .json"
    else:
        finding = f"{place}, and the arm is registered to within {error95_mm:.2f} mm at 95%"
        remedy = f"Register it again with more landmarks near the site, or set margin_mm to {error95_mm:.1f}"
    good = is_placed and tilt_deg <= _MOST_TILT_DEG and error95_mm is not None and error95_mm <= MARGIN_MM
    tolerance = (
        f"a registration within the margin of {MARGIN_MM:g} mm; the tip {nearest_mm:g} to {furthest_mm:g} "
        f"mm over the site, and within {_MOST_ASIDE_MM:g} mm of its normal"
    )
    figures = {"registration95_mm": error95_mm, "tip_over_site_mm": distance_mm, "tip_aside_mm": aside_mm}
    return Report(
        "Resection rig",
        "your data",
        figures | {"tracker_tilt_deg": tilt_deg},
        notes=["The probe's and the fibre's calibrations add to this error."],
        plots=[Plot("The tip at rest, and where it may be", lambda figure: _draw(figure, tip_mm))],
        verdict=Verdict(good, finding, remedy, tolerance, source),
    )


def _draw(figure: "Figure", tip_mm: Floats) -> None:
    for axes, name, along_mm in zip(figure.subplots(1, 2, sharey=True), "xy", tip_mm, strict=False):
        axes.fill_between([-_MOST_ASIDE_MM, _MOST_ASIDE_MM], *_DISTANCES_MM, color="0.88")
        axes.axhline(0, color="0.3")
        axes.plot(along_mm, tip_mm[2], "o")
        axes.set(xlabel=f"{name}, mm", ylabel="over the site, mm")
