import numpy as np
import pytest

from trocar.procedures.laser import Cuts, Setting
from trocar.procedures.laser.curve import tabulate
from trocar.procedures.laser.fitting import fit_unscored
from trocar.procedures.laser.margin import RISK, guarded_mm
from trocar.studies.laser.risk import Case, calibrated, chance_of_passing


@pytest.mark.parametrize(("name", "count"), [("monotone", 12), ("monotone", 200), ("linear", 54)])
def test_hazard_6_one_log_normal_cut_in_a_thousand_passes_its_guarded_depth(name, count):
    """In closed form, for a line whose deepest place is 3% deeper than the one that is sectioned."""
    from scipy.stats import norm

    random, exposures_s, chances = np.random.default_rng(5), np.linspace(0.5, 5, count), []
    for _ in range(60):
        model = fit_unscored(Cuts.of(0.3 * exposures_s * random.lognormal(0, 0.15, count), exposures_s), name)
        curve = tabulate(model, Setting())
        bound_mm = np.interp(3.5, curve.beam_on_s, guarded_mm(model, curve.band))
        chances.append(norm.sf(np.log(bound_mm / (1.03 * 0.3 * 3.5)) / 0.15))
    assert RISK / 10 < np.mean(chances) <= RISK


def test_hazard_6_the_phantom_passes_the_threshold_as_seldom():
    random = np.random.default_rng(5)
    assert np.mean([chance_of_passing(calibrated(30, random), Case(), 40, random) for _ in range(6)]) <= RISK
