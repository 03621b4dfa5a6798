"""Things that go wrong in the middle of a sweep, and how each ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trocar.core.guide import Action
from trocar.phantoms.scan import anatomy
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.studies.scan.simulation import Log, run_scan

FAULT_S = 4.5
HAZARDS = {
    "bone": "Hitting bone",
    "drop": "Losing contact",
    "silence": "A stale force sensor",
    "singular": "A singular pose",
    "cough": "A cough",
    "encoders": "Frozen encoders",
}
_FULL_STRETCH_MM = (785.0, 0.0, 70.0)


def meet(hazard: str, seed: int = 0, **settings: Any) -> Log:
    """Sweep a straight line, and inject one of the phantom's faults or, for `singular`, run out of arm."""
    singular = hazard == "singular"
    mesh = anatomy.height_field(lambda x, y: 0 * x, 48.0) if singular else anatomy.cortex()
    line = {"pattern": "drawn", "path_uv_mm": [(0, -22), (0, 22)]}
    setup = Setup(mesh, (0, 0, 0), 24.0, line | settings, place_mm=_FULL_STRETCH_MM if singular else None)
    bench = set_up(setup, seed)

    def script(now: float) -> Sequence[Action]:
        if not singular and round(now, 4) == FAULT_S:
            bench.phantom.inject(now, hazard)
        return ()

    return run_scan(bench, script)


def ending(hazard: str, seed: int) -> dict[str, Any]:
    log = meet(hazard, seed)
    time_s, force_n = log.columns["time_s"], log.columns["force_n"]
    stopped_s = time_s[log.during("sweep")][-1]
    free = np.flatnonzero((time_s > stopped_s) & (force_n == 0))
    return {
        "hazard": HAZARDS[hazard],
        "alarm": log.alarm and log.alarm.code,
        "stopped_after_s": None if hazard == "singular" else stopped_s - FAULT_S,
        "peak_force_n": force_n.max(),
        "unloaded_in_s": time_s[free[0]] - stopped_s if len(free) else None,
        "reason": log.alarm and log.alarm.cause,
    }
