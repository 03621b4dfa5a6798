"""Pictures of a depth model."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from trocar.formats.report import cell, heading
from trocar.models.ablation.cuts import Cuts
from trocar.models.ablation.depth_model import Band, DepthModel
from trocar.models.ablation.dose import Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CURVES = 6


def draw_curves(model: DepthModel, figure: "Figure") -> None:
    # A published line comes with no cuts, and holds at one setting.
    cuts, axes = model.cuts or Cuts.of([np.nan], [np.nan], **model.coverage.sole_values()), figure.subplots()
    first, group = cuts.shots.groups(by_exposure=False)
    varied = cuts.shots.settings.keys() - model.coverage.sole_values().keys()
    exposures_s = np.linspace(0, model.coverage.longest_exposure_s, 400)
    for index in np.argsort(-np.bincount(group), kind="stable")[:_MOST_CURVES]:
        values = {name: column[first[index]].item() for name, column in cuts.shots.settings.items()}
        setting = Setting(**(values | {"duty": values.get("duty") or None}))
        band, _ = model.band_in_range(model.shots(exposures_s, setting))
        name = cell({key: value for key, value in values.items() if key in varied})
        (line,) = axes.plot(exposures_s, band.depth_mm, label=name or "model")
        axes.fill_between(
            exposures_s, band.low95_mm, band.high95_mm, color=line.get_color(), alpha=0.12, lw=0
        )
        own = cuts[group == index]
        axes.errorbar(own.shots.exposure_s, own.depth_mm, own.sd_mm, fmt="o", ms=4, color=line.get_color())
    axes.set(xlabel="Exposure (s)", ylabel="Depth (mm)", xlim=(0, None), ylim=(0, None))
    axes.legend(frameon=False, loc="upper left")


def draw_held_out(cuts: Cuts, held_out: Callable[[], Band], figure: "Figure") -> None:
    depth_mm, low_mm, high_mm = held_out()
    axes = figure.subplots()
    axes.vlines(depth_mm, low_mm, high_mm, color="0.8", label="95% interval")
    axes.plot(depth_mm, cuts.depth_mm, "o", ms=4, label="measured")
    axes.axline((0, 0), slope=1, color="0.3", lw=1)
    axes.set(xlabel="Held-out estimate (mm)", ylabel="Depth (mm)")
    axes.legend(frameon=False)


def draw_errors(cuts: Cuts, held_out: Callable[[], Band], figure: "Figure") -> None:
    errors_mm = held_out().depth_mm - cuts.depth_mm
    varied = {name: column for name, column in cuts.shots.settings.items() if (column != column[0]).any()}
    against = {"exposure_s": cuts.shots.exposure_s, **varied}
    rows = 1 + (len(against) > 3)
    panels = figure.subplots(rows, -(-len(against) // rows), sharey=True, squeeze=False)
    for axes, (name, column) in zip(panels.flat, against.items(), strict=False):
        axes.axhline(0, color="0.3", lw=1)
        axes.plot(column, errors_mm, "o", ms=3)
        axes.set(xlabel=heading(name))
    for axes in panels.flat[len(against) :]:
        axes.remove()
    for axes in panels[:, 0]:
        axes.set(ylabel="Error (mm)")
