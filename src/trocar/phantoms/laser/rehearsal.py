"""The paper's task on the phantom, with a calibration wide enough to draw paths and change settings."""

import numpy as np

from trocar.core.calibration import Source
from trocar.core.guide import Action
from trocar.phantoms import Rehearsal
from trocar.phantoms.laser.rig import FIELD_MM, INTERLOCK_LATENCY_S, LaserPhantom
from trocar.phantoms.laser.source import trial_cut
from trocar.procedures.laser.cuts import Cuts
from trocar.procedures.laser.fitting import fit

TISSUE = "chicken muscle"
_CUTS = 120
_THRESHOLD_MM = 1.8
"""Leaves room for the guarded depth of an unmeasured cut to the default target, and for the warning."""
_ROUND_S = 7.0
_SCRIPT = ((0.5, "footswitch", True), (2.0, "oct", True), (5.5, "footswitch", False), (6.5, "new_site", None))


def rehearsal(seed: int) -> Rehearsal:
    phantom = LaserPhantom(seed)
    cuts = _calibration_cuts(np.random.default_rng([seed, 1]))
    calibration = fit(cuts, sources=[Source(name="simulated cuts", rows=len(cuts))]).calibration()
    settings = {
        "setting": {"power_w": 3.0, "scan_time_ms": 100.0, "length_mm": 4.6, "mode": "cw"},
        "threshold_mm": _THRESHOLD_MM,
        "auto_stop": True,
        "interlocked": True,
        "latency_s": INTERLOCK_LATENCY_S,
        "steered": True,
        "field_mm": FIELD_MM[0],
        "field_height_mm": FIELD_MM[1],
    }
    done = 0

    def script(now: float) -> list[Action]:
        """Cut until the automatic stop, measuring once on the way, then move to fresh tissue."""
        nonlocal done
        rounds, step = divmod(done, len(_SCRIPT))
        time_s, name, value = _SCRIPT[step]
        if now < rounds * _ROUND_S + time_s:
            return []
        done += 1
        if name not in phantom.controls:
            return [Action(name)]
        phantom.operate(now, name, value)
        return []

    return Rehearsal(phantom, calibration, settings, script)


def _calibration_cuts(random: np.random.Generator) -> Cuts:
    power_w = random.choice([2.0, 3.0, 5.0, 8.0], _CUTS)
    length_mm = random.choice([3.0, 4.6, 8.0, 16.0, 30.0], _CUTS)
    power_w[length_mm > 10] = np.maximum(power_w[length_mm > 10], 3.0)
    pulse_s = random.choice([0.0, 0.0, 0.2], _CUTS)
    # As a user would, give weak settings longer, aiming at depths that are of use.
    longest_s = np.minimum(3.6 * length_mm / power_w * np.where(pulse_s > 0, 2, 1), 15.0)
    exposure_s = (longest_s * random.uniform(0.08, 1.0, _CUTS)).round(2)
    depth_mm = [
        trial_cut(random, TISSUE, time_s, length, power_w=power, pulse_s=pulse)
        for time_s, length, power, pulse in zip(exposure_s, length_mm, power_w, pulse_s, strict=True)
    ]
    return Cuts.of(
        depth_mm,
        exposure_s,
        power_w=power_w,
        length_mm=length_mm,
        pulse_s=pulse_s,
        scan_time_ms=100,
        tissue=TISSUE,
    )
