"""How a vessel's cross-section and flow answer the heartbeat and the probe's pressure. Values are ours."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from trocar.vision.vessels.labels import Label


class Section(NamedTuple):
    """The ellipse in which the image plane cuts a vessel's lumen, in the probe's frame."""

    kind: Label
    across_mm: float
    down_mm: float
    width_mm: float
    height_mm: float
    speed_mm_s: float = 0.0
    """On the vessel's axis, and positive towards the probe's `along` direction."""
    blood_echo: float = 0.05
    wall_echo: float = 3.0


@dataclass(frozen=True)
class Vessel:
    kind: Label
    diameter_mm: float
    speed_mm_s: float
    """An artery's peak or a vein's mean."""
    closing_kpa: float
    """The pressure that halves its height: about 3 for a vein, more under a tourniquet, 25 for an artery."""
    pulse: float = 0.05
    """An artery's widening at systole, as a share of its diameter."""
    diastolic: float = 0.1
    """An artery's slowest flow, or a vein's swing with breathing, as a share of `speed_mm_s`."""
    blood_echo: float = 0.05
    wall_echo: float = 3.0

    def section(self, across_mm: float, down_mm: float, beats: float, pressure_kpa: float = 0.0) -> Section:
        """With its centre at that place, after `beats` heartbeats (time multiplied by heart rate)."""
        if self.kind == Label.ARTERY:
            phase = beats % 1
            systole = math.exp(-(((phase - 0.2) / 0.11) ** 2))
            dicrotic = 0.2 * math.exp(-(((phase - 0.55) / 0.1) ** 2))
            flow = self.diastolic + (1 - self.diastolic) * (systole + dicrotic)
            swell = 1 + self.pulse * min(phase / 0.2, (1 - phase) / 0.8)
        else:
            flow, swell = 1 + self.diastolic * math.sin(2 * math.pi * beats / 4.5), 1.0
        height = 1 / (1 + (max(pressure_kpa, 0) / self.closing_kpa) ** 2)
        # The wall bends without stretching, so the perimeter stays.
        width = 1 + (math.pi / 2 - 1) * (1 - height**1.3)
        size_mm = self.diameter_mm * swell
        shape = (across_mm, down_mm, size_mm * width, size_mm * height)
        return Section(self.kind, *shape, self.speed_mm_s * flow, self.blood_echo, self.wall_echo)
