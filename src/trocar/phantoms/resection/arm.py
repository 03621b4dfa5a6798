"""The arm of the scan's phantom over the breathing organ. Between scans a person swings it clear."""

from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.device import Commands
from trocar.core.samples import Sample
from trocar.phantoms.scan.phantom import ENCODER_NOISE_RAD, FORCE_NOISE_N, ScanPhantom
from trocar.phantoms.scan.robot import STEP_S

_SWUNG_RAD, _PARKED_STEPS = 0.35, 5


class ProbeArm:
    """While it is away its mechanics stand still, and only its sensors go on."""

    def __init__(self, phantom: ScanPhantom, tissue_to_mesh: Floats, rng: np.random.Generator) -> None:
        self.phantom, self._rng = phantom, rng
        self._to_own = (np.linalg.inv(phantom.tissue_to_mesh) @ tissue_to_mesh)[:3, :3]
        self.away = 0.0
        """From 0, at the site, to 1."""
        self.own_s = -STEP_S
        """The time for which it has been at the site."""
        self._last: dict[str, Floats] = {}

    def step(self, steps: int, shift_mm: Floats) -> Sequence[Sample]:
        """`shift_mm` is the organ's, in the tissue's frame."""
        time_s = steps * STEP_S
        if self.away and self._last:
            return self._parked(time_s) if steps % _PARKED_STEPS == 0 else ()
        self.phantom.tissue.rising, self.phantom.raised_mm = self._to_own @ shift_mm, 1.0
        self.own_s += STEP_S
        samples = self.phantom.read(self.own_s)
        self._last |= {sample.stream: np.asarray(sample.value) for sample in samples}
        return [Sample(f"scan.{sample.stream}", time_s, sample.value) for sample in samples]

    def write(self, commands: Commands) -> None:
        self.phantom.write(self.own_s, {"servo": commands.get("scan.servo")})

    def _parked(self, time_s: float) -> list[Sample]:
        joints_rad = self._rng.normal(self._last["joints"], ENCODER_NOISE_RAD)
        joints_rad[0] += _SWUNG_RAD * self.away
        wrench = self._last["wrench"] + FORCE_NOISE_N * self._rng.standard_normal(6)
        return [Sample("scan.joints", time_s, joints_rad), Sample("scan.wrench", time_s, wrench)]
