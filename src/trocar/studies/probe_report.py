"""The report of a probe calibration."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trocar.formats.report import Evidence, Plot, Report
from trocar.ultrasound.probe_calibration import ProbeCalibration, Scored
from trocar.ultrasound.probe_files import overlays
from trocar.ultrasound.probe_fit import plus_mean_mm
from trocar.ultrasound.video_lag import LAGS_S

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METHOD = (
    "Errors are 3D distances at the diagonal wires, averaged without the worst 5% as in PLUS. "
    "Held out: each fifth of the sweep, by a calibration and a lag from the rest."
)
_KEY = "Rings are the echoes taken for wires; crosses are where the calibration puts the wires."


def probe_report(found: ProbeCalibration, evidence: Evidence, as_json: bool = False) -> Report:
    spacing_mm = np.linalg.norm(found.plane[:, :2], axis=0)
    figures = {"name": found.name, "spacing_mm": spacing_mm, "lag_s": found.lag_s, **found.quality}
    patterns = [
        {"diagonal": names[1], "frames": int(np.isfinite(errors).sum()), "held_out_mm": plus_mean_mm(errors)}
        for names, errors in zip(found.wires.names, found.fitted.errors_mm.T, strict=True)
    ]
    tables = {"wires": patterns}
    if as_json:
        figures["matrix"] = found.matrix
    else:
        tables["matrix"] = [dict(zip("xyzt", row, strict=True)) for row in found.matrix.round(6) + 0.0]
    plots = []
    for title, scored in (("The sweep", found.fitted), ("The validation sweep", found.validated)):
        if scored:
            plots.append(Plot(f"{title}, with its worst frame. {_KEY}", partial(_frames, found, scored)))
            plots.append(
                Plot(f"{title}: errors of frames that the fit did not see.", partial(_errors, found, scored))
            )
    if np.isfinite(found.lag.errors_mm).any():
        plots.append(Plot("The fit at each lag, with the lag that is used.", partial(_lags, found)))
    return Report("Probe calibration", evidence, figures, tables, [*found.notes, _METHOD], plots)


def _frames(found: ProbeCalibration, scored: Scored, figure: "Figure") -> None:
    for index, (_, picture) in enumerate(overlays(found, scored, 3), 1):
        axes = figure.add_subplot(1, 3, index)
        axes.imshow(picture)
        axes.set_axis_off()


def _errors(found: ProbeCalibration, scored: Scored, figure: "Figure") -> None:
    axes = figure.add_subplot(xlabel="frame", ylabel="3D error (mm)")
    for names, errors_mm in zip(found.wires.names, scored.errors_mm.T, strict=True):
        axes.plot(scored.sweep.frames, errors_mm, ".", label=names[1])
    axes.set_ylim(bottom=0)
    axes.legend()


def _lags(found: ProbeCalibration, figure: "Figure") -> None:
    axes = figure.add_subplot(xlabel="lag (s)", ylabel="mean distance (mm)")
    axes.plot(LAGS_S, found.lag.errors_mm)
    axes.axvline(found.lag_s, color="grey", linestyle=":")
    axes.set_ylim(bottom=0)
