import numpy as np
import pytest

from trocar.vision.vessels.regions import Regions
from trocar.vision.vessels.segmenter import RULES
from trocar.vision.vessels.tracking import Tracker


def test_a_sliver_of_one_row_or_column_has_a_real_size_and_can_be_tracked():
    rng, tracker = np.random.default_rng(0), Tracker()
    for index in range(100):
        probability, length = np.zeros((96, 96), np.float32), rng.integers(6, 60)
        row = rng.choice([0, 40, 95])
        probability[row, 20 : 20 + length] = rng.uniform(0.81, 1, length)
        probability = probability.T.copy() if index % 2 else probability
        (region,) = regions = Regions(probability, RULES["us" if index % 4 < 2 else "nir"]).candidates
        assert 0 <= min(region.width, region.height) < 0.01
        assert region.centre[1 - index % 2] == pytest.approx(row)
        assert max(region.width, region.height) == pytest.approx(4 * length / 12**0.5, rel=0.2)
        tracker.follow(regions, index / 10)


def test_a_doubtful_vessel_is_drawn_as_large_as_a_sure_one_and_keeps_its_doubt():
    disc = np.clip((20 - np.hypot(*np.ogrid[-48:48, -48:48])) / 4 + 0.5, 0, 1).astype(np.float32)
    rules = RULES["us"]._replace(threshold=0.6, large_peak=0.4, lifted=True)
    (sure,), (doubtful,) = (Regions(peak * disc, rules).found for peak in (1, 0.5))
    assert 0.95 < doubtful.area / sure.area < 1.15
    assert doubtful.confidence < 0.5
