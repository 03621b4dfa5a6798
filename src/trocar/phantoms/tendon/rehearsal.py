"""Two minutes of calibration, then a circle; a scripted demo locks an elbow after a lap of it."""

import math
from collections.abc import Sequence

import numpy as np

from trocar.core.calibration import Source
from trocar.core.guide import Action
from trocar.phantoms import Rehearsal
from trocar.phantoms.tendon.phantom import STEP_S, TendonPhantom
from trocar.procedures.tendon import Log, excite, fit
from trocar.robot import load_chain
from trocar.robot.guards import Persistence

TOOL = "micro-iges-like"
SOURCE = "simulated tool"
CALIBRATION_S = 120.0
_SHARE, _RADIUS_MM = 0.85, 6.0
SETTINGS = {
    "circle": {"centre_mm": [0.0, 0.0, 36.0], "radius_mm": _RADIUS_MM},
    "axes": "xy",
    "force": {},
    "collect": {"tool": TOOL, "share": _SHARE},
}
_LOCK_AFTER_S, _ON_CIRCLE_MM = 7.0, 1.0


def record_calibration(phantom: TendonPhantom, seconds: float = CALIBRATION_S, seed: int = 0) -> Log:
    """Play an excitation and log the encoders and the tracker, as a user would."""
    plan = excite(load_chain(TOOL), share=_SHARE, seconds=seconds, rate_hz=1 / STEP_S, seed=seed)
    logged = {"motors": np.full(plan.motors.shape, np.nan), "tip": np.full((len(plan.motors), 3), np.nan)}
    for now, servo in zip(plan.time_s.tolist(), plan.motors, strict=True):
        for sample in phantom.read(now):
            if sample.stream in logged:
                logged[sample.stream][round(sample.time_s / STEP_S)] = sample.value
        phantom.write(now, {"servo": servo})
    phantom.restart()
    return Log(logged["motors"], logged["tip"], plan.time_s)


def rehearsal(seed: int) -> Rehearsal:
    phantom = TendonPhantom(seed)
    log = record_calibration(phantom, seed=seed)
    fitted = fit(log, TOOL, source=Source(name=SOURCE, rows=len(log.motors)))
    circling = Persistence(_LOCK_AFTER_S)

    def script(now: float) -> Sequence[Action]:
        """It waits for the circle, since a served phantom is calibrated first."""
        x, y, _ = np.asarray(phantom.truth()["tip_mm"])
        if circling.exceeded(now, abs(math.hypot(x, y) - _RADIUS_MM) < _ON_CIRCLE_MM):
            phantom.inject(now, "lock_elbow1")
        return ()

    return Rehearsal(phantom, fitted.calibration, SETTINGS, script)
