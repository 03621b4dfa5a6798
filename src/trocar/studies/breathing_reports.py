"""What `trocar breathing` says of a user's own recording."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.core.calibration import Calibration
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.estimation.scores import rms
from trocar.estimation.signals import Signal, principal_axes
from trocar.procedures.breathing import Track
from trocar.procedures.breathing.forecast import Forecast
from trocar.procedures.breathing.parameters import Parameters
from trocar.procedures.breathing.recordings import Recording
from trocar.procedures.breathing.static import TRAINING_SHARE
from trocar.procedures.breathing.tracker import paired
from trocar.studies.report import Plot, Report, evidence_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED_S = 180.0
_POSITION = "position (mm)"
_CAPTION = "The estimate with its 95% band, and the true positions, along the main axis of motion."
_UNCHECKED = (
    "Until the first fix, positions are in the calibration's frame, and the radius holds only if the patient "
    "lies as they did then. The live guide shows and sends no target in that time."
)


def fit_report(recording: Recording, calibration: Calibration) -> Report:
    held_out = dict(calibration.held_out)
    notes = [f"Held out: {held_out.pop('method')}.", *recording.notes]
    if held_out["rmse_mm"] > 0.7 * held_out["target_spread_mm"]:
        notes.insert(
            0, "The surrogate explains little of the target's motion. Check the columns and the clocks."
        )
    stored = calibration.parameters_as(Parameters)

    def draw(figure: "Figure") -> None:
        if recording.target_mm is None:
            return
        fixes, latency_s = recording.target_mm.without_missing(), stored.sensor.latency_s
        early = fixes.rows(slice(round(len(fixes.time_s) * TRAINING_SHARE)))
        try:
            estimate = replace(recording, target_mm=early).track(None, calibration.model, latency_s)
        except InputError:  # Two thirds of a short calibration are too few to start from.
            early, estimate = fixes, recording.track(calibration)
        draw_track(figure, _stamped(recording.surrogate, estimate, latency_s), fixes)
        figure.axes[0].axvspan(early.time_s[-1], fixes.time_s[-1], color="0.93", zorder=0)

    figures = {
        "model": calibration.model,
        "surrogate": f"{recording.kind} ({', '.join(recording.surrogate_columns)})",
        **_clock_figures(recording),
        "breaths_per_min": 60 / stored.pattern.period_s,
        **{f"held_out_{name}": value for name, value in held_out.items()},
    }
    plot = Plot(f"{_CAPTION} It was given none of those in the grey part.", draw)
    return Report(
        "Breathing calibration", evidence_of(recording.table.path), figures, notes=notes, plots=[plot]
    )


def track_report(recording: Recording, estimate: Track, latency_s: float) -> Report:
    stamped = _stamped(recording.surrogate, estimate, latency_s)
    scores = _scores(stamped.rows(recording.surrogate.present), recording.target_mm)
    figures = {**_clock_figures(recording), "rows": len(recording.table), **scores}
    plot = Plot(_CAPTION, partial(draw_track, estimate=stamped, truth_mm=recording.target_mm))
    notes = ["Each true position is compared with the estimate that was made before it was known."]
    notes = [*(notes if "rmse_mm" in figures else []), *recording.notes]
    fix_s = np.empty(0) if recording.target_mm is None else recording.target_mm.without_missing().time_s
    if unchecked := int(np.sum(stamped.present & (recording.surrogate.time_s <= fix_s.min(initial=np.inf)))):
        figures["rows_before_any_fix"] = unchecked
        notes.insert(0, _UNCHECKED)
    return Report(
        "Breathing track",
        evidence_of(recording.table.path),
        figures,
        notes=notes,
        plots=[plot] * ("mean_radius95_mm" in figures),
    )


def forecast_report(table: PathLike, forecast: Forecast, horizon_s: float) -> Report:
    stamped = _stamped(forecast.scored, Track(forecast.scored_ahead, forecast.radius95), horizon_s)
    scores = _scores(stamped, forecast.scored)
    figures = {
        "horizon_s": horizon_s,
        "rows": len(forecast.columns["time_s"]),
        **{name if forecast.in_mm else name.removesuffix("_mm"): value for name, value in scores.items()},
    }
    label = _POSITION if forecast.in_mm else "signal"
    plots = [Plot(_CAPTION, partial(draw_track, estimate=stamped, truth_mm=forecast.scored, label=label))]
    return Report(
        "Breathing forecast",
        evidence_of(table),
        figures,
        notes=forecast.notes,
        plots=plots * ("rmse_mm" in scores),
    )


def draw_track(figure: "Figure", estimate: Signal, truth_mm: Signal | None, label: str = _POSITION) -> None:
    """`estimate` holds the position and then the radius."""
    known = estimate.without_missing()
    centre_mm, axis = known.values[:, :-1].mean(axis=0), principal_axes(known.values[:, :-1])[:, 0]
    truth_mm = truth_mm.without_missing() if truth_mm is not None and truth_mm.present.any() else None
    end_s = (truth_mm or known).time_s[-1]
    start_s = max(estimate.time_s[0], end_s - _MOST_PLOTTED_S)
    time_s, values = estimate.rows(
        (estimate.time_s >= start_s) & (estimate.time_s <= start_s + _MOST_PLOTTED_S)
    )
    along_mm = (values[:, :-1] - centre_mm) @ axis
    axes = figure.subplots()
    axes.fill_between(
        time_s, along_mm - values[:, -1], along_mm + values[:, -1], alpha=0.25, label="95% band"
    )
    axes.plot(time_s, along_mm, linewidth=1, label="estimate")
    if truth_mm is not None:
        shown = truth_mm.rows(truth_mm.time_s >= start_s)
        axes.plot(shown.time_s, (shown.values - centre_mm) @ axis, "k.", markersize=2, label="true")
    axes.set(xlabel="time (s)", ylabel=label)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)


def _stamped(source: Signal, estimate: Track, ahead_s: float) -> Signal:
    return Signal(source.time_s + ahead_s, np.column_stack(estimate))


def _scores(estimate: Signal, truth_mm: Signal | None) -> dict[str, Any]:
    radii_mm = estimate.values[estimate.present, -1]
    figures: dict[str, Any] = {"rows_with_estimate": len(radii_mm)}
    if len(radii_mm):
        figures["mean_radius95_mm"] = radii_mm.mean()
    if truth_mm is not None and len((pairs := paired(estimate, truth_mm.without_missing())).time_s):
        errors_mm = np.linalg.norm(pairs.features[:, :-1] - pairs.target_mm, axis=1)
        figures["rmse_mm"] = rms(errors_mm)
        figures["share_inside_radius"] = np.mean(errors_mm <= pairs.features[:, -1])
    return figures


def _clock_figures(recording: Recording) -> dict[str, float]:
    clock = recording.alignment
    return (
        {}
        if clock is None
        else {"lag_s": clock.lag_s, "drift": clock.drift, "correlation": clock.correlation}
    )
