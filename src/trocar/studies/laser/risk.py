"""How often the phantom is cut past the threshold, if the beam stays on for as long as the gauge allows."""

import math
from typing import Literal, NamedTuple

import numpy as np

from trocar.phantoms.laser.rig import OCT_SD_MM
from trocar.phantoms.laser.source import Source, drift_phases, trial_cut
from trocar.phantoms.laser.tissue import BEAM_RADIUS_MM, MATERIALS, Path, Specimen
from trocar.procedures.laser import Cuts, DepthModel, Setting, specimen
from trocar.procedures.laser.fitting import fit_unscored
from trocar.procedures.laser.footprint import Grid, footprint, straight
from trocar.procedures.laser.meter import BeamTime
from trocar.procedures.laser.site import Site

_TISSUE = "chicken muscle"
_SHIFT_SDS = 2.0


class Case(NamedTuple):
    threshold_mm: float = 1.3
    length_mm: float = 4.6
    measured: bool = False
    """Once, in the middle of the line, half-way to where the cut would have been ended."""


def calibrated(cuts: int, random: np.random.Generator, model: str = "monotone") -> DepthModel:
    exposures_s = np.linspace(0.5, 5.0, cuts)
    depths_mm = [trial_cut(random, _TISSUE, time_s, 4.6) for time_s in exposures_s]
    return fit_unscored(Cuts.of(depths_mm, exposures_s, power_w=3, length_mm=4.6), model)


def chance_of_passing(model: DepthModel, case: Case, cuts: int, random: np.random.Generator) -> float:
    """Soft specimens are drawn more often than they occur, and weighted back, since only they pass."""
    material, line = MATERIALS[_TISSUE], Path.line(case.length_mm)
    setting = model.complete(Setting(power_w=3, length_mm=case.length_mm, mode=_mode(model)))
    grid = Grid.for_beam(case.length_mm, BEAM_RADIUS_MM)
    path, chance = footprint(straight(case.length_mm), grid), 0.0

    def allowed_s(site: Site) -> float:
        return min(site.limits_s(case.threshold_mm, case.threshold_mm)[1:])

    for _ in range(cuts):
        sds = random.normal(_SHIFT_SDS if random.random() < 0.5 else 0.0)
        weight = 2 / (1 + math.exp(_SHIFT_SDS * sds - _SHIFT_SDS**2 / 2))
        tissue = Specimen(material, (case.length_mm + 1.5, 1.5), random)
        tissue.soften(math.exp(material.rate_scatter * sds) / tissue.softness)
        source = Source(drift_phases=drift_phases(random))
        site = Site(model, grid, specimen.Specimen(model), path, setting, BeamTime(0.0, 0.0, 0.0))
        halfway_s = max(allowed_s(site) / 2, 0.0)
        source.fire(tissue, line, 0.0, 0.0, halfway_s)
        if case.measured and halfway_s:
            depth_mm = tissue.depth_at(line.middle_mm) + random.normal(0.0, OCT_SD_MM)
            site.measure(0.5, halfway_s, depth_mm, OCT_SD_MM)
        source.fire(tissue, line, 0.0, halfway_s, allowed_s(site))
        chance += weight * (tissue.depth_mm.max() > case.threshold_mm) / cuts
    return float(chance)


def _mode(model: DepthModel) -> Literal["cw"] | None:
    return "cw" if "mode" in model.coverage.labels else None
