"""What `trocar breathing` says of a user's own recording."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trocar.core.calibration import Calibration
from trocar.core.files import PathLike
from trocar.estimation.scores import rms
from trocar.estimation.signals import Signal
from trocar.formats.report import Plot, Report, evidence_of
from trocar.models.respiration.features import FeatureFilter, Projection
from trocar.models.respiration.fitter import Fitter
from trocar.models.respiration.fitting import compared, held_out_track
from trocar.models.respiration.forecast import Forecast
from trocar.models.respiration.model import Pairs
from trocar.models.respiration.parameters import Parameters
from trocar.models.respiration.recording import Recording
from trocar.models.respiration.tracker import Track
from trocar.models.respiration.verdict import verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED_S = 180.0
_AXES_PER_PLOT = 3
_CAPTION = "The estimate with its 95% band, and the true positions."
_UNCHECKED = (
    "Until the first fix, positions are in the calibration's frame, and the radius holds only if the patient "
    "lies as they did then. The live guide gives no radius and sends no target in that time."
)


def model_report(calibration: Calibration) -> Report:
    stored = calibration.parameters_as(Parameters)
    pattern, model = stored.pattern, stored.correspondence.build()
    time_s = np.linspace(-1, 1, 400) * pattern.period_s  # The first breath lets the filters settle.
    main = pattern.rest + (pattern.peak - pattern.rest) * np.sin(np.pi * time_s / pattern.period_s) ** 4
    alone = Projection(centre=[0.0], axes=np.eye(len(pattern.low), 1).tolist())
    features = FeatureFilter(alone).run(time_s, main[:, None])
    moved_mm = model.run(time_s, features, *Pairs.none(features.shape[1], len(pattern.axis)))[0]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(main[200:], moved_mm[200:] - moved_mm[200], label=stored.target_columns)
        axes.set(xlabel="surrogate, towards inhalation (SDs)", ylabel="target, from its rest (mm)")
        axes.legend(frameon=False)

    caption = (
        f"The {calibration.model} model over a typical breath, with the surrogate's minor components still."
    )
    return Report("Breathing model", "your data", {}, plots=[Plot(caption, draw)])


def fit_report(
    recording: Recording, calibration: Calibration, table: PathLike, tolerance_mm: float
) -> Report:
    held_out = dict(calibration.held_out)
    notes = [f"Held out: {held_out.pop('method')}.", *recording.notes]
    stored = calibration.parameters_as(Parameters)
    fitter = cache(partial(Fitter, recording, calibration.model, stored.sensor.latency_s))
    split = cache(lambda: held_out_track(fitter()))

    def draw(figure: "Figure", axes: dict[int, str]) -> None:
        estimate, truth_mm = split()
        _draw_track(estimate, fitter().fixes, figure, axes)
        for each in figure.axes:
            each.axvspan(truth_mm.time_s[0], truth_mm.time_s[-1], color="0.93", zorder=0)

    figures = {
        "model": calibration.model,
        "surrogate": f"{recording.kind} ({', '.join(recording.surrogate_columns)})",
        **_clock_figures(recording),
        "breaths_per_min": 60 / stored.pattern.period_s,
        **{f"held_out_{name}": value for name, value in held_out.items()},
    }
    plots = _plots(f"{_CAPTION} It was given none of those in the grey part.", draw, stored.target_columns)
    judged = verdict(recording, calibration, tolerance_mm)
    return Report("Breathing calibration", evidence_of(table), figures, {}, notes, plots, judged)


def track_report(
    recording: Recording, estimate: Track, latency_s: float, table: PathLike | None = None
) -> Report:
    stamped = _stamped(recording.surrogate, estimate, latency_s)
    scores = _scores(stamped.rows(recording.surrogate.present), recording.target_mm)
    rows = len(recording.table_rows[0] if recording.table_rows else stamped.time_s)
    figures = {**_clock_figures(recording), "rows": rows, **scores}
    names = recording.target_columns or [f"axis {n + 1} (mm)" for n in range(estimate.position_mm.shape[1])]
    plots = _plots(_CAPTION, partial(_draw_track, stamped, recording.target_mm), names)
    notes = ["Each true position is compared with the estimate that was made before it was known."]
    notes = [*(notes if "rmse_mm" in figures else []), *recording.notes]
    fix_s = np.empty(0) if recording.target_mm is None else recording.target_mm.without_missing().time_s
    if unchecked := int(np.sum(stamped.present & (recording.surrogate.time_s <= fix_s.min(initial=np.inf)))):
        figures["rows_before_any_fix"] = unchecked
        notes.insert(0, _UNCHECKED)
    plots *= "mean_radius95_mm" in figures
    return Report("Breathing track", evidence_of(table), figures, notes=notes, plots=plots)


def forecast_report(table: PathLike, forecast: Forecast, horizon_s: float) -> Report:
    stamped = _stamped(forecast.scored, Track(forecast.scored_ahead, forecast.radius95), horizon_s)
    scores = _scores(stamped, forecast.scored)
    figures = {
        "horizon_s": horizon_s,
        "rows": len(forecast.columns["time_s"]),
        **{name if forecast.in_mm else name.removesuffix("_mm"): value for name, value in scores.items()},
    }
    plots = _plots(_CAPTION, partial(_draw_track, stamped, forecast.scored), forecast.scored_names)
    plots *= "rmse_mm" in scores
    return Report("Breathing forecast", evidence_of(table), figures, notes=forecast.notes, plots=plots)


def _plots(caption: str, draw: Callable[..., None], names: Sequence[str]) -> list[Plot]:
    """`draw` takes the axes to show, each with its name."""
    axes, starts = list(enumerate(names)), range(0, len(names), _AXES_PER_PLOT)
    return [Plot(caption, partial(draw, axes=dict(axes[n : n + _AXES_PER_PLOT]))) for n in starts]


def _draw_track(estimate: Signal, truth_mm: Signal | None, figure: "Figure", axes: dict[int, str]) -> None:
    """`estimate` holds the position and then the radius."""
    truth_mm = truth_mm.without_missing() if truth_mm is not None and truth_mm.present.any() else None
    end_s = (truth_mm or estimate.without_missing()).time_s[-1]
    start_s = max(estimate.time_s[0], end_s - _MOST_PLOTTED_S)
    time_s, values = estimate.rows(
        (estimate.time_s >= start_s) & (estimate.time_s <= start_s + _MOST_PLOTTED_S)
    )
    panels = figure.subplots(len(axes), sharex=True, squeeze=False)[:, 0]
    for panel, (axis, name) in zip(panels, axes.items(), strict=True):
        along, radius = values[:, axis], values[:, -1]
        panel.fill_between(time_s, along - radius, along + radius, alpha=0.25, label="95% band")
        panel.plot(time_s, along, linewidth=1, label="estimate")
        if truth_mm is not None:
            shown = truth_mm.rows(truth_mm.time_s >= start_s)
            panel.plot(shown.time_s, shown.values[:, axis], "k.", markersize=2, label="true")
        panel.set_ylabel(name)
    panels[-1].set_xlabel("time (s)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False)


def _stamped(source: Signal, estimate: Track, ahead_s: float) -> Signal:
    return Signal(source.time_s + ahead_s, np.column_stack(estimate))


def _scores(estimate: Signal, truth_mm: Signal | None) -> dict[str, Any]:
    radii_mm = estimate.values[estimate.present, -1]
    figures: dict[str, Any] = {"rows_with_estimate": len(radii_mm)}
    if len(radii_mm):
        figures["mean_radius95_mm"] = radii_mm.mean()
    if truth_mm is not None:
        errors_mm, radii_mm, _ = compared(estimate, truth_mm.without_missing())
        if len(errors_mm):
            figures |= {"rmse_mm": rms(errors_mm), "share_inside_radius": np.mean(errors_mm <= radii_mm)}
    return figures


def _clock_figures(recording: Recording) -> dict[str, float]:
    clock = recording.alignment
    return {name: getattr(clock, name) for name in ("lag_s", "drift", "correlation")} if clock else {}
