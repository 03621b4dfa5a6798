import numpy as np
import pytest

from trocar.models.ablation.depth_model import fit_unscored
from trocar.phantoms import rehearse
from trocar.procedures.laser import Cuts


@pytest.fixture(scope="session")
def demo():
    return rehearse("laser")


@pytest.fixture(scope="session")
def steady():
    """Lines of 5 mm that deepen by 0.3 mm each second."""
    times_s = np.repeat([0.1, 0.5, 1, 2, 4, 6], 4)
    depths_mm = 0.3 * times_s * np.tile([0.95, 0.98, 1.02, 1.05], 6)
    return fit_unscored(Cuts.of(depths_mm, times_s, power_w=3, length_mm=5, scan_time_ms=500))
