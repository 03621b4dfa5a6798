"""One vessel under the probe, as it has been seen over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from trocar.ultrasound.vascular.lumens import Lumen

FRESH_S = 0.35
EDGE_SHARE = 0.5
"""In any one direction, 95% of lumens end within this share of the centre's bound from their outline.
`benchmarks/vein_clearance.py` measures it."""
NAMED_FRAMES, _SOLID_FRAMES = 4, 3
_COURSE_FRAMES, _MOST_TURN_RAD = 10, math.radians(30)


@dataclass
class VesselTrack:
    """What has been seen of one vessel. `across_mm` is from the site, so it stays put as the probe moves."""

    across_mm: float
    down_mm: float
    width_mm: float
    height_mm: float
    seen_s: float
    rolling_mm_s: float = 0.0
    bounds_mm: Sequence[float] = (math.nan,) * 3
    seen_down_mm: float = math.nan
    """In the frame that the bounds are of. The sizes above are smoothed, for steering."""
    edge_mm: float = 0.0
    """The 95% bound on how far the lumen reaches beyond that outline."""
    reason: str = ""
    frames: int = 0
    vein_frames: int = 0
    artery_frames: int = 0
    is_pressed: bool = False
    """From a squeeze until it has reopened, its depth and size stay as they were at rest."""
    stood_firm: bool = False
    """Whether it has failed a squeeze. It gets no other chance."""
    gave_way: bool = False
    """Whether it has collapsed under the probe."""
    gave_way_twice: bool = False
    """Whether it has reopened and then collapsed again. That names a vein without colour."""
    named_s: float = -math.inf
    course_mm: list[tuple[float, float]] = field(default_factory=list)
    """Along and across, for each frame in which the probe had moved on."""

    @property
    def top_mm(self) -> float:
        return self.down_mm - self.height_mm / 2

    @property
    def is_solid(self) -> bool:
        return self.frames >= _SOLID_FRAMES

    @property
    def may_be_vein(self) -> bool:
        return not (self.artery_frames or self.stood_firm)

    @property
    def is_vein_by_name(self) -> bool:
        return self.vein_frames >= NAMED_FRAMES

    @property
    def heading_rad(self) -> float:
        """From the site's heading towards `across`. It is 0 until the probe has crept far enough to tell."""
        if len(self.course_mm) < _COURSE_FRAMES:
            return 0.0
        along_mm, across_mm = np.transpose(self.course_mm)
        slope = np.polyfit(along_mm, across_mm, 1)[0]
        return min(max(math.atan(slope), -_MOST_TURN_RAD), _MOST_TURN_RAD)

    def is_fresh(self, now: float) -> bool:
        return now - self.seen_s < FRESH_S

    def holds(self, other: "VesselTrack | Lumen", probe_mm: float = 0.0, margin_mm: float = 0.0) -> bool:
        """Whether the other's centre lies within this outline."""
        across, down = other.across_mm + probe_mm - self.across_mm, other.down_mm - self.down_mm
        return (
            math.hypot(across / (self.width_mm / 2 + margin_mm), down / (self.height_mm / 2 + margin_mm)) < 1
        )
