"""Removing a wanted shape from curved and uneven tissue, layer by layer, with an imperfect aim."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.estimation.scores import rms
from trocar.models.ablation import (
    Beam,
    Crater,
    DepthModel,
    Doubt,
    Layer,
    Relief,
    Setting,
    allowance,
    fit,
    plan_layer,
)
from trocar.phantoms.laser.curved import CurvedTissue, Optics, line_cuts
from trocar.phantoms.laser.tissue import MATERIALS

TISSUE, POWER_W = "chicken muscle", 16.0
OPTICS = Optics(waist_mm=0.5, focus_mm=5.0, divergence_rad=0.04)
_CELL_MM = 0.125
_AIM_SD_MM, _STEREO_SD_MM = 0.07, 0.08
_STEP_S, _FASTEST_MM_S, _MOST_LAYERS = 0.04, 30.0, 12
_CUT_MM = 0.1


class Removal(NamedTuple):
    floor_rmse_mm: float
    """Against what was wanted."""
    map_rmse_mm: float
    """The estimate against the truth, after each layer and before it is measured."""
    under_bound: float
    """The share of cut cells under the 95% bound, at those same moments."""
    past_limit_mm: float
    keep_out_mm: float


def calibrate(random: np.random.Generator, cuts: int = 16) -> DepthModel:
    return fit(line_cuts(random, TISSUE, OPTICS, POWER_W, 6.0, 200.0, np.linspace(0.2, 3.0, cuts).tolist()))


def remove(
    model: DepthModel,
    random: np.random.Generator,
    *,
    measured: bool,
    radius_mm: float = 4.0,
    softness: float | None = None,
) -> Removal:
    """A bowl, a third as deep as its radius, with a keep-out that bites into its rim."""
    size_mm = (2 * radius_mm + 4,) * 2
    grid = Relief.flat(size_mm, _CELL_MM)
    x_mm, y_mm = np.meshgrid(grid.x_mm, grid.y_mm)
    height_mm = random.normal(0, 0.2) * x_mm - (x_mm**2 + y_mm**2) / random.uniform(20, 80)
    softness = softness or float(np.exp(random.normal(0.0, 0.3)))
    tissue = CurvedTissue(MATERIALS[TISSUE], height_mm, _CELL_MM, random, OPTICS, softness)

    def stereo() -> Floats:
        xy_mm = random.uniform(-0.5, 0.5, (height_mm.size, 2)) * size_mm
        return np.column_stack([xy_mm, tissue.floor_at(xy_mm) + random.normal(0, _STEREO_SD_MM, len(xy_mm))])

    relief, keep_out = (
        Relief.of_points(stereo(), size_mm, _CELL_MM),
        np.hypot(x_mm - radius_mm - 0.5, y_mm) < 1,
    )
    wanted_mm = radius_mm / 3 * (1 - (x_mm**2 + y_mm**2) / radius_mm**2).clip(0.0) * ~keep_out
    limit_mm = allowance(relief, wanted_mm, 0.5, 2 * OPTICS.waist_mm, keep_out)
    crater = Crater(model, Setting(), Beam(*OPTICS), relief, Doubt(aim_mm=_AIM_SD_MM))
    direction = np.append(random.normal(0, 0.2, 2), -1.0)
    direction /= np.linalg.norm(direction)
    bias_mm, now = random.normal(0, _AIM_SD_MM / np.sqrt(2), 3), 0.0
    errors_mm, under = [], []

    def cut(layer: Layer) -> None:
        nonlocal now
        for points_mm, times_s in layer.passes:
            steps_s = np.linspace(0, times_s[-1], 2 + int(times_s[-1] / _STEP_S))
            tips_mm = np.column_stack([np.interp(steps_s, times_s, axis) for axis in points_mm.T])
            tips_mm -= OPTICS.focus_mm * direction
            off_mm = bias_mm + random.normal(0, _AIM_SD_MM / np.sqrt(2), 3)
            for index in range(len(steps_s) - 1):
                stride_mm, start_s, now = tips_mm[index : index + 2], now, now + steps_s[1]
                crater.expose(stride_mm, direction, steps_s[1])
                tissue.fire(start_s, now, POWER_W, stride_mm + off_mm, direction)

    for number in range(_MOST_LAYERS):
        if not (layer := plan_layer(crater, wanted_mm, limit_mm, keep_out, 0.4, _FASTEST_MM_S, number)):
            break
        cut(layer)
        is_cut = tissue.depth_mm > _CUT_MM
        errors_mm.append((crater.depth_mm - tissue.depth_mm)[is_cut])
        under.append((tissue.depth_mm <= crater.high95_mm)[is_cut])
        if measured:
            crater.measure(stereo() + np.array([0, 0, random.normal(0, 0.1)]), _STEREO_SD_MM, 0.1)
    return Removal(
        rms((tissue.depth_mm - wanted_mm)[wanted_mm > 0]),
        rms(np.concatenate(errors_mm)),
        float(np.concatenate(under).mean()),
        float((tissue.depth_mm - limit_mm).max()),
        float(tissue.depth_mm[keep_out].max()),
    )
