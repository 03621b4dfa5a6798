"""The laser itself: pulses and drifting power."""

import math
from dataclasses import dataclass

import numpy as np

from trocar.phantoms.laser.tissue import MATERIALS, Path, Specimen

_DRIFT = 0.015
_DRIFT_PERIODS_S = (23.0, 7.3)
_DRIFT_STEP_S = 0.25
MICROSCOPE_SD_MM = 0.01


@dataclass
class Source:
    power_w: float = 3.0
    scan_time_ms: float = 100.0
    pulse_s: float = 0.0
    """Zero is a continuous wave."""
    duty: float = 0.5
    drift_phases: tuple[float, ...] = (0.0, 0.0)

    def fire(self, specimen: Specimen, path: Path, onset_s: float, start_s: float, end_s: float) -> None:
        """Emit from `start_s` to `end_s`, as part of a burst that began at `onset_s`."""
        period_s = self.pulse_s / self.duty if self.pulse_s else _DRIFT_STEP_S
        for index in range(int((start_s - onset_s) / period_s), int((end_s - onset_s) / period_s) + 1):
            rise_s = onset_s + index * period_s
            on_s, off_s = max(start_s, rise_s), min(end_s, rise_s + (self.pulse_s or period_s))
            if off_s > on_s:
                waves = zip(_DRIFT_PERIODS_S, self.drift_phases, strict=True)
                drift = _DRIFT * sum(math.sin(math.tau * on_s / period + phase) for period, phase in waves)
                specimen.irradiate(on_s, off_s, self.power_w * (1 + drift), path, self.scan_time_ms / 1e3)


def drift_phases(random: np.random.Generator) -> tuple[float, ...]:
    return tuple(random.uniform(0, math.tau, len(_DRIFT_PERIODS_S)).tolist())


def trial_cut(
    random: np.random.Generator, tissue: str, exposure_s: float, length_mm: float, **source: float
) -> float:
    """Cut a fresh specimen, section it in the middle, and measure it under the microscope."""
    specimen, path = Specimen(MATERIALS[tissue], (length_mm + 1.5, 1.5), random), Path.line(length_mm)
    Source(**source, drift_phases=drift_phases(random)).fire(specimen, path, 0.0, 0.0, exposure_s)
    return max(0.0, specimen.depth_at(path.middle_mm) + random.normal(0.0, MICROSCOPE_SD_MM))
