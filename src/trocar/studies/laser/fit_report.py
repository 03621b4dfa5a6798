"""What `trocar laser fit` shows."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from trocar.formats.report import Plot, Report, cell
from trocar.models.ablation.fitting import held_out_band
from trocar.procedures.laser import DepthModel, Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CURVES = 6


def fit_report(model: DepthModel, notes: Sequence[str] = ()) -> Report:
    scatter, held_out = model.form.scatter, model.held_out
    figures = {
        "model": model.name,
        "cuts": int(model.cuts.count.sum()) if model.cuts else sum(source.rows for source in model.sources),
        "held_out_rmse_mm": held_out["rmse_mm"],
        "held_out_coverage95": held_out.get("coverage95"),
        "held_out_method": held_out["method"],
        "scatter_fixed_mm": scatter.fixed_mm,
        "scatter_share_of_depth": scatter.proportional,
    }
    covered = [{"setting": name, "covered": span} for name, span in model.coverage.summary().items()]
    plots = [
        Plot(
            "Depth and 95% interval for a single cut, at the settings cut most often",
            partial(draw_curves, model),
        ),
        Plot(
            "Each row's depth against its estimate from a model fitted without it",
            partial(_draw_held_out, model),
        ),
    ]
    return Report(
        "Laser depth model",
        "your data",
        figures,
        {"valid_range": covered},
        notes,
        plots if model.cuts else [],
    )


def draw_curves(model: DepthModel, figure: "Figure") -> None:
    assert model.cuts is not None
    cuts, axes = model.cuts, figure.subplots()
    first, group = cuts.shots.groups(by_exposure=False)
    varied = cuts.shots.settings.keys() - model.coverage.sole_values().keys()
    exposures_s = np.linspace(0, model.coverage.longest_exposure_s, 400)
    for index in np.argsort(-np.bincount(group), kind="stable")[:_MOST_CURVES]:
        values = {name: column[first[index]].item() for name, column in cuts.shots.settings.items()}
        setting = Setting(**(values | {"duty": values.get("duty") or None}))
        band, _ = model.predict(model.shots(exposures_s, setting))
        name = cell({key: value for key, value in values.items() if key in varied})
        (line,) = axes.plot(exposures_s, band.depth_mm, label=name or "model")
        axes.fill_between(
            exposures_s, band.low95_mm, band.high95_mm, color=line.get_color(), alpha=0.12, lw=0
        )
        own = cuts[group == index]
        axes.errorbar(own.shots.exposure_s, own.depth_mm, own.sd_mm, fmt="o", ms=4, color=line.get_color())
    axes.set(xlabel="Exposure (s)", ylabel="Depth (mm)", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False, loc="lower right")


def _draw_held_out(model: DepthModel, figure: "Figure") -> None:
    assert model.cuts is not None
    depth_mm, low_mm, high_mm = held_out_band(model.cuts, model.name)
    axes = figure.subplots()
    axes.vlines(depth_mm, low_mm, high_mm, color="0.8", label="95% interval")
    axes.plot(depth_mm, model.cuts.depth_mm, "o", ms=4, label="measured")
    axes.axline((0, 0), slope=1, color="0.3", lw=1)
    axes.set(xlabel="Held-out estimate (mm)", ylabel="Depth (mm)")
    axes.legend(frameon=False)
