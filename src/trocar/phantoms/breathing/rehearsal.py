"""A minute of calibration with the tracker, then guidance with one fix every ten seconds.

The tracker stays on for the first 20 s of guidance, so that a recording of it can be calibrated from.
"""

from trocar.core.calibration import Source
from trocar.estimation.signals import Signal
from trocar.models.respiration import Recording, SurrogateKind, calibrate
from trocar.phantoms import Rehearsal
from trocar.phantoms.breathing.bench import Bench, Setup
from trocar.phantoms.breathing.phantom import BreathingPhantom

_CALIBRATION_S = 60.0
_ENTRY_MM = [10.0, 45.0, 0.0]


def rehearsal(
    seed: int, setup: Setup | None = None, fix_interval_s: float = 10.0, tracked_s: float = 20.0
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
    phantom = BreathingPhantom(bench, fix_interval_s, tracked_s)
    return Rehearsal(phantom, calibrate(recording), {"entry_mm": _ENTRY_MM})
