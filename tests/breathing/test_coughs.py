import copy

import numpy as np
import pytest

from trocar.estimation.signals import Signal
from trocar.models.respiration.cycle import JOLT
from trocar.models.respiration.tracker import Tracker
from trocar.phantoms.breathing.bench import Setup
from trocar.phantoms.breathing.rehearsal import rehearsal
from trocar.phantoms.respiration import Breaths, Style, cough_mm
from trocar.procedures.breathing import fit


def jolted(tracker, surrogate):
    tracker.run(surrogate)
    tracker.margins.cycle.read(surrogate.time_s[-1], tracker.features)
    return JOLT in tracker.margins.cycle.alarms


def read(phantom, until_s):
    samples = [sample for sample in phantom.read(until_s) if sample.stream == "surrogate"]
    return Signal(np.array([each.time_s for each in samples]), np.array([each.value for each in samples]))


@pytest.mark.parametrize("seed", range(900, 904))
def test_a_cough_is_noticed_in_quick_uneven_breathing(seed):
    phantom, calibration, *_ = rehearsal(seed, Setup(style="irregular", speed_mm_s=7), with_tools=False)
    tracker = Tracker(calibration)
    for at_s in (5.0, 6.1, 7.2):
        assert not jolted(tracker, read(phantom, at_s))
        coughing = copy.deepcopy(phantom)
        coughing.inject(at_s, "cough")
        assert jolted(copy.deepcopy(tracker), read(coughing, at_s + 0.7))


@pytest.mark.parametrize("rate_hz", [25, 100])
def test_a_noisy_marker_is_not_taken_for_a_cough_and_hides_none(rate_hz):
    rng, time_s = np.random.default_rng(5), np.arange(0, 120, 1 / rate_hz)
    true_mm = Breaths(Style(depth=1.0, scatter=0.1, drift_mm=0.3), 5.0, rng)(time_s) + cough_mm(time_s - 118)
    marker = Signal(time_s, true_mm + rng.normal(0, 0.4, true_mm.shape))
    tracker = Tracker(fit(marker.rows(time_s < 60), Signal(time_s, true_mm).rows(time_s < 60)))
    seconds = [marker.rows((start_s <= time_s) & (time_s < start_s + 1)) for start_s in range(60, 119)]
    assert [jolted(tracker, second) for second in seconds] == [False] * 58 + [True]
