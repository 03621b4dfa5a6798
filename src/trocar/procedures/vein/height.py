"""The probe's height over the skin, which the cameras' estimate of the arm does not set.

One camera tells height only by scale. On noisy pictures that shakes by millimetres, and can run after the
head as it comes down. So height starts from the stereo map and is moved by the probe's force. The cameras
add only their moves, as far as they are sure of them, and never one that presses a probe that is too firm.
"""

import numpy as np

from trocar.core.arrays import Floats

SINKING_MM_S = 20.0
"""The fastest that the probe nears the skin. Stopped on touching, it goes some 2 mm on."""
_TOO_FIRM = 0.5
"""The logarithm of a pressure over its goal, at which the cameras can no longer lower the probe."""


class Height:
    """Takes out of the arm's estimated pose every move along the probe's axis, but for what is followed."""

    def __init__(self) -> None:
        self._arm_to_home: Floats | None = None
        self._unfollowed_mm = np.zeros(3)

    def follow(
        self, arm_to_home: Floats, site_to_arm: Floats, trust: float, shortfall: float, most_mm: float
    ) -> None:
        """Take in this tick's estimate, which may lower the probe by `most_mm`.

        `shortfall` is the logarithm of the wanted pressure over the felt. A felt rise is believed.
        """
        before = arm_to_home if self._arm_to_home is None else self._arm_to_home
        self._arm_to_home, down = arm_to_home, (arm_to_home @ site_to_arm)[:3, 2]
        sunk_mm = float(((arm_to_home - before) @ site_to_arm)[:3, 3] @ down)
        excess = min(max(-shortfall / _TOO_FIRM, 0), 1) ** 2
        share = trust * (1 - excess) if sunk_mm > 0 else max(trust, excess)
        self._unfollowed_mm += (sunk_mm - min(share * sunk_mm, most_mm)) * down

    def steadied(self, arm_to_home: Floats) -> Floats:
        pose = arm_to_home.copy()
        pose[:3, 3] -= self._unfollowed_mm
        return pose
