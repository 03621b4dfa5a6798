"""A whole plan for a wanted depth map: its passes as a table, and its report."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat

from trocar.core.arrays import Floats
from trocar.core.validation import Schema, validated
from trocar.estimation.scores import rms
from trocar.formats.report import Plot, Report
from trocar.formats.tables import TableLike
from trocar.models.ablation.area.beam import Beam, Sweep
from trocar.models.ablation.area.crater import Crater
from trocar.models.ablation.area.layers import MEASUREMENT_SD_MM, Layer, allowance, plan_layers
from trocar.models.ablation.area.relief import WHOLE
from trocar.models.ablation.area.wanted import Wanted, read_wanted
from trocar.models.ablation.depth_model import DepthModel
from trocar.models.ablation.dose import Setting

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ASIDE_RADII = 2.0
_NEARLY_ALL = 0.9
_ONE_LAYER = (
    "These are expectations, and the calibration does not cover all of this plan. So cut only its "
    "first layer, measure the crater, and plan again with the depths in a column cut_mm."
)


class Options(Schema):
    beam_radius_mm: PositiveFloat = 0.25
    beyond_mm: Annotated[float, Field(ge=0)] = 0.5
    """How far below the wanted depth the 95% bound may go."""
    layer_mm: PositiveFloat = 0.3
    fastest_mm_s: PositiveFloat = 100.0


@dataclass(frozen=True)
class AreaPlan:
    wanted: Wanted
    layers: list[Layer]
    uncovered: list[str]
    """What the calibration does not cover about the first layer."""

    @property
    def depth_mm(self) -> Floats:
        """What is expected in the end."""
        return self.wanted.cut_mm + sum(layer.removes_mm for layer in self.layers)

    def columns(self) -> dict[str, Any]:
        """A row for each point of each pass. Its time counts from the start of that pass."""
        rows = [
            np.column_stack([np.full((len(each.times_s), 2), (number, index)), each.times_s, each.points_mm])
            for number, layer in enumerate(self.layers, 1)
            for index, each in enumerate(layer.passes, 1)
        ]
        layers, passes, *rest = np.concatenate([np.empty((0, 6)), *rows]).round(6).T
        return {"layer": layers.astype(int), "pass": passes.astype(int)} | dict(
            zip(("time_s", "x_mm", "y_mm", "z_mm"), rest, strict=True)
        )

    def report(self) -> Report:
        wanted_mm, depth_mm, cell_mm2 = self.wanted.depth_mm, self.depth_mm, self.wanted.relief.cell_mm**2
        removed = float(np.minimum(depth_mm, wanted_mm).sum() / wanted_mm.sum())
        figures = {
            "layer_count": len(self.layers),
            "beam_on_s": sum(layer.beam_s for layer in self.layers),
            "wanted_mm3": wanted_mm.sum() * cell_mm2,
            "share_removed": removed,
            "removed_beyond_mm3": np.maximum(depth_mm - wanted_mm, 0.0).sum() * cell_mm2,
            "floor_rmse_mm": rms((depth_mm - wanted_mm)[wanted_mm > 0]),
            "uncovered": ", or ".join(self.uncovered),
        }
        layers = [
            {
                "layer": number,
                "passes": len(layer.passes),
                "beam_on_s": layer.beam_s,
                "deepest_mm": layer.removes_mm.max(),
            }
            for number, layer in enumerate(self.layers, 1)
        ]
        notes = [_ONE_LAYER if self.layers else "No layer is left that is worth cutting.", *self.wanted.notes]
        if removed < _NEARLY_ALL:
            notes.append(
                f"Only {removed:.0%} of what is wanted can be removed. A finer or faster beam, or more room "
                "beyond the wanted depth, would remove more."
            )
        plots = [Plot("The wanted depth and the plan's, with the keep-out hatched", self._draw)]
        return Report("Laser plan of an area", "your data", figures, {"layers": layers}, notes, plots)

    def _draw(self, figure: "Figure") -> None:
        relief, maps = self.wanted.relief, {"Wanted": self.wanted.depth_mm, "Planned": self.depth_mm}
        panels = figure.subplots(1, 2, sharey=True)
        for axes, (title, depth_mm) in zip(panels, maps.items(), strict=True):
            shown = axes.pcolormesh(relief.x_mm, relief.y_mm, depth_mm, vmin=0, vmax=np.max([*maps.values()]))
            axes.contourf(
                relief.x_mm, relief.y_mm, self.wanted.keep_out, [0.5, 1], colors="0.8", hatches=["//"]
            )
            axes.set(title=title, xlabel="x (mm)", aspect="equal")
        panels[0].set(ylabel="y (mm)")
        figure.colorbar(shown, ax=panels, label="Depth (mm)")


def plan_area(
    model: DepthModel, data: TableLike, setting: Setting | None = None, **options: float
) -> AreaPlan:
    """Layers and passes for a table of x_mm, y_mm and depth_mm, for a beam from above and in focus."""
    chosen = validated(Options, options)
    wanted = read_wanted(data, chosen.beam_radius_mm)
    relief, setting = wanted.relief, model.complete(setting or Setting())
    crater = Crater(model, setting, Beam(chosen.beam_radius_mm), relief)
    crater.add_cut(wanted.cut_mm, np.where(wanted.cut_mm > 0, MEASUREMENT_SD_MM, 0.0))
    limit_mm = allowance(
        relief, wanted.depth_mm, chosen.beyond_mm, _ASIDE_RADII * chosen.beam_radius_mm, wanted.keep_out
    )
    layers = plan_layers(
        crater, wanted.depth_mm, limit_mm, wanted.keep_out, chosen.layer_mm, chosen.fastest_mm_s
    )
    if not layers:
        return AreaPlan(wanted, [], [])
    passes = layers[0].passes
    speed_mm_s = (
        sum(np.linalg.norm(each.points_mm[-1] - each.points_mm[0]) for each in passes) / layers[0].beam_s
    )
    steepest_rad = np.arctan(relief.steepness[wanted.depth_mm > 0].max())
    first = Sweep(WHOLE, layers[0].dose_s_mm2, float(speed_mm_s), float(steepest_rad))
    return AreaPlan(wanted, layers, crater.uncovered_with(first))
