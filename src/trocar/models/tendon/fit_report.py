"""What `fit` says of a calibration: whether it will do, what to expect of the next run, and plots."""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trocar.core.arrays import Bools, Floats
from trocar.core.calibration import Calibration
from trocar.formats.report import Plot, Report, Verdict, evidence_of, source_of
from trocar.models.tendon.logs import Log
from trocar.models.tendon.model import Model
from trocar.models.tendon.transmission import features_along

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOLERANCE_MM = 2.0
"""The live guide's own, unless its settings say otherwise."""


class Rows(NamedTuple):
    log: Log
    misses_mm: Floats
    held_out: Bools
    outliers: Bools


def report_fit(calibration: Calibration, model: Model, rows: Rows | None, tolerance_mm: float) -> Report:
    parameters, held_out = model.parameters, calibration.held_out
    figures: dict[str, object] = {"model": calibration.model, "chain": parameters.chain.name}
    figures |= {name: value for name, value in held_out.items() if name.startswith("next_run")}
    notes = [f"Held out: {held_out.get('method')}. The saved model was then fitted to all rows."]
    plots = [
        Plot(
            "The backlash that was learned, as each motor alone goes up and down",
            partial(_draw_backlash, model),
        )
    ]
    if rows:
        table, outliers = rows.log.origin, np.flatnonzero(rows.outliers)
        used = int(np.isfinite(rows.misses_mm[:, 0]).sum()) - len(outliers)
        figures |= {"rows": len(table), "rows_used": used, "outliers": len(outliers)}
        notes = [*table.notes, *notes]
        notes += [f"Gross outliers were left out, the first at {table.place(row)}." for row in outliers[:1]]
        plots[:0] = [
            Plot("Each row's error, before the final refit", partial(_draw_errors, rows, tolerance_mm)),
            Plot(
                "The same along each axis, without gross outliers: tracked less modelled",
                partial(_draw_axes, rows),
            ),
        ]
    figures |= {f"held_out_{name}": held_out.get(name) for name in ("rows", "mean_mm", "rmse_mm", "p95_mm")}
    figures["radius95_mm"] = parameters.radius95_mm
    if parameters.orientation95_rad:
        figures["orientation95_deg"] = math.degrees(parameters.orientation95_rad)
    motors = [motor.model_dump(include={"column", "unit", "lower", "upper"}) for motor in parameters.motors]
    evidence = evidence_of(rows.log.origin.path if rows else None)
    verdict = _verdict(calibration, model, tolerance_mm)
    return Report("Tendon calibration", evidence, figures, {"motors": motors}, notes, plots, verdict)


def _verdict(calibration: Calibration, model: Model, tolerance_mm: float) -> Verdict:
    parameters = model.parameters
    finding = f"On rows left out of the fit, 95% of the tips are within {parameters.radius95_mm:.3g} mm"
    if next_run_mm := calibration.held_out.get("next_run_rmse_mm"):
        finding += f". On another run expect about {next_run_mm:.2g} mm RMS, until tracked tips correct it"
    remedy = (
        "Record a longer log with 'trocar tendon collect', moving slowly and with the marker in full view"
    )
    if parameters.tool is None and not parameters.transmission.knees:
        remedy += ", and name the tool with --tool"
    return Verdict(
        parameters.radius95_mm <= tolerance_mm,
        finding,
        f"{remedy}. If the job allows this error, give --tolerance",
        f"{tolerance_mm:g} mm at the tip, for 95% of the held-out rows",
        source_of(*(source.name for source in calibration.fitted_from if source.name != "arrays")),
    )


def _parts(rows: Rows) -> dict[str, Bools]:
    return {"fitted": ~rows.held_out & ~rows.outliers, "held out": rows.held_out & ~rows.outliers}


def _draw_errors(rows: Rows, tolerance_mm: float, figure: "Figure") -> None:
    axes, errors_mm = figure.subplots(), np.linalg.norm(rows.misses_mm, axis=1)
    for name, part in (_parts(rows) | {"gross outliers": rows.outliers}).items():
        axes.plot(np.flatnonzero(part), errors_mm[part], ".", markersize=2, label=name)
    axes.axhline(tolerance_mm, color="0.3", linewidth=1, label="tolerance")
    axes.set(xlabel="row", ylabel="tip error, mm", yscale="log")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, markerscale=4)


def _draw_axes(rows: Rows, figure: "Figure") -> None:
    for name, misses_mm, axes in zip(
        "xyz", rows.misses_mm.T, figure.subplots(3, sharex=True, sharey=True), strict=True
    ):
        for part in _parts(rows).values():
            axes.plot(np.flatnonzero(part), misses_mm[part], ".", markersize=2)
        axes.set(ylabel=f"{name}, mm")
    axes.set(xlabel="row")


def _draw_backlash(model: Model, figure: "Figure") -> None:
    axes, shares = figure.subplots(), np.linspace(0, 1, 101)
    for index, motor in enumerate(model.parameters.motors):
        motors = np.tile(model.parameters.transmission.centre, (3 * len(shares), 1))
        motors[:, index] = motor.lower + np.r_[shares[::-1], shares, shares[::-1]] * (
            motor.upper - motor.lower
        )
        tips = model.tips(features_along(model.feature_table, motors, np.full(len(motors), np.inf)))
        _, rising, falling = np.split(tips, 3)
        axes.plot(100 * shares, np.linalg.norm(rising - falling[::-1], axis=1), label=motor.column)
    axes.set(xlabel="motor position, % of its range", ylabel="tip, going up to going down, mm")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=1 + index // 16)
