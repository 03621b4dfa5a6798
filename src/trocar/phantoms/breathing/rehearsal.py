"""A minute of calibration with the tracker, then guidance with one fix every ten seconds.

The tracker stays on for the first 20 s of guidance, so that a recording of it can be calibrated from.
"""

import numpy as np

from trocar.core.calibration import Source
from trocar.core.guide import Action
from trocar.estimation.signals import Signal
from trocar.models.respiration import Recording, SurrogateKind, calibrate
from trocar.phantoms import Rehearsal
from trocar.phantoms.breathing.bench import Bench, Setup
from trocar.phantoms.breathing.phantom import BreathingPhantom
from trocar.phantoms.breathing.tools import Tools

_CALIBRATION_S = 60.0
_ENTRY_MM = [10.0, 45.0, 0.0]
_CLICK_S = 2.0


def rehearsal(
    seed: int,
    setup: Setup | None = None,
    fix_interval_s: float = 10.0,
    tracked_s: float = 20.0,
    with_tools: bool = True,
) -> Rehearsal:
    bench = Bench(setup or Setup(), seed)
    recorded = bench.advance(_CALIBRATION_S)
    recording = Recording(
        Signal(recorded.time_s, recorded.quaternion),
        Signal(recorded.time_s, recorded.tracker_mm),
        kind=SurrogateKind.QUATERNION,
        surrogate_columns=["qw", "qx", "qy", "qz"],
        target_columns=["x_mm", "y_mm", "z_mm"],
        sources=[Source(name="simulated bench", rows=len(recorded.time_s))],
    )
    calibration, settings = calibrate(recording), {"entry_mm": _ENTRY_MM}
    if not with_tools:
        return Rehearsal(BreathingPhantom(bench, fix_interval_s, tracked_s), calibration, settings)
    tools = Tools(recorded.true_mm.mean(axis=0), 0.0, np.array(_ENTRY_MM), seed)
    phantom, rest_mm, clicks_s = (
        BreathingPhantom(bench, fix_interval_s, tracked_s, tools),
        bench.rest_mm,
        [_CLICK_S],
    )

    def script(now: float) -> list[Action]:
        """Clicks the target, and points the needle at where it rests."""
        if not clicks_s or now < clicks_s[0]:
            return []
        clicks_s.clear()
        tools.needle.point_at(rest_mm)
        return [Action("follow", tools.target_px.round().tolist())]

    return Rehearsal(phantom, calibration, settings | tools.settings, script)
