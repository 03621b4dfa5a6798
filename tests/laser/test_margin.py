import numpy as np
import pytest
from scipy.stats import norm

from trocar.models.ablation.curve import tabulate
from trocar.models.ablation.depth_model import fit_unscored
from trocar.models.ablation.margin import RISK, guarded_mm
from trocar.procedures.laser import Cuts, Setting
from trocar.studies.laser.risk import Case, calibrated, chance_of_passing


def chance_in_closed_form(name, count, exposure_s, calibrations, seed):
    """For a line whose deepest place is 3% deeper than the one that is sectioned."""
    random, exposures_s, chances = np.random.default_rng(seed), np.linspace(0.5, 5, count), []
    for _ in range(calibrations):
        model = fit_unscored(Cuts.of(0.3 * exposures_s * random.lognormal(0, 0.15, count), exposures_s), name)
        curve = tabulate(model, Setting())
        bound_mm = np.interp(exposure_s, curve.beam_on_s, guarded_mm(model, curve.band))
        chances.append(norm.sf(np.log(bound_mm / (1.03 * 0.3 * exposure_s)) / 0.15))
    return np.mean(chances)


@pytest.mark.parametrize(("name", "count"), [("monotone", 12), ("monotone", 200), ("linear", 54)])
def test_hazard_6_one_log_normal_cut_in_a_thousand_passes_its_guarded_depth(name, count):
    assert RISK / 10 < chance_in_closed_form(name, count, 3.5, calibrations=60, seed=5) <= RISK


def test_hazard_6_eight_cuts_guard_the_longest_exposure_as_well():
    """Nearly all of the risk is in a few calibrations whose cuts happen to agree, so it takes many."""
    assert chance_in_closed_form("monotone", 8, 5.0, calibrations=400, seed=5) <= RISK


def test_hazard_6_the_phantom_passes_the_threshold_as_seldom():
    random = np.random.default_rng(5)
    assert np.mean([chance_of_passing(calibrated(30, random), Case(), 40, random) for _ in range(6)]) <= RISK
