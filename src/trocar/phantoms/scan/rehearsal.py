"""A craniotomy: the surface comes from a stereo pair, and the sweep keeps out of a spur of bone."""

from trocar.phantoms import Rehearsal
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up

_SPUR_MM = (23.0, 20.0, -6.0, 8.0)


def rehearsal(seed: int) -> Rehearsal:
    settings = {"force_n": 1.0, "keep_out_balls_mm": [_SPUR_MM]}
    bench = set_up(
        Setup(cortex(), (0, 0, 0), 28.0, settings, stereo=True, bones_mm=[_SPUR_MM], images=True), seed
    )
    return Rehearsal(
        bench.phantom, bench.calibration, bench.settings.model_dump(mode="json", exclude_defaults=True)
    )
