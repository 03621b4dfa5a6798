"""The straight path from the skin to the target."""

import math
from collections.abc import Sequence

from trocar.core.estimate import Estimate

_NAMES = ("azimuth_rad", "elevation_rad", "depth_mm")


def no_path(reason: str) -> dict[str, Estimate]:
    return dict.fromkeys(_NAMES, Estimate.withheld(reason))


def needle_path(
    entry_mm: Sequence[float], target_mm: Sequence[float], radius95_mm: float
) -> dict[str, Estimate]:
    """Azimuth from +x towards +y, elevation from the xy plane towards -z, and depth.

    Each interval holds every path that ends within the radius of the target.
    """
    x, y, z = (target - entry for entry, target in zip(entry_mm, target_mm, strict=True))
    across_mm, depth_mm = math.hypot(x, y), math.hypot(x, y, z)
    path = no_path("The target is within its own radius of this axis")
    path["depth_mm"] = _around(depth_mm, radius95_mm)
    if radius95_mm < depth_mm:
        path["elevation_rad"] = _around(math.atan2(-z, across_mm), math.asin(radius95_mm / depth_mm))
    if radius95_mm < across_mm:
        path["azimuth_rad"] = _around(math.atan2(y, x), math.asin(radius95_mm / across_mm))
    return path


def _around(value: float, margin: float) -> Estimate:
    return Estimate.between(value, value - margin, value + margin)
