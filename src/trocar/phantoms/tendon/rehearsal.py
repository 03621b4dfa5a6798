"""Two minutes of calibration, then a circle; a scripted demo locks an elbow on the way."""

from collections.abc import Sequence

import numpy as np

from trocar.core.calibration import Source
from trocar.core.guide import Action
from trocar.phantoms import Rehearsal
from trocar.phantoms.tendon.phantom import STEP_S, TendonPhantom
from trocar.procedures.tendon import Log, excite, fit
from trocar.robot import load_chain

TOOL = "micro-iges-like"
SOURCE = "simulated tool"
SETTINGS = {"circle": {"centre_mm": [0.0, 0.0, 36.0], "radius_mm": 6.0}, "axes": "xy", "force": {}}
CALIBRATION_S = 120.0
_LOCK_AT_S = 8.0


def record_calibration(phantom: TendonPhantom, seconds: float = CALIBRATION_S, seed: int = 0) -> Log:
    """Play an excitation and log the encoders and the tracker, as a user would."""
    plan = excite(load_chain(TOOL), share=0.85, seconds=seconds, rate_hz=1 / STEP_S, seed=seed)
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

    def script(now: float) -> Sequence[Action]:
        if now >= _LOCK_AT_S:
            phantom.inject(now, "lock_elbow1")
        return ()

    return Rehearsal(phantom, fitted.calibration, SETTINGS, script)
