"""The task coordinates of the probe: u, v and d in millimetres, then its turn from the tilted frame."""

import math

import numpy as np

from trocar.core.arrays import Floats, kernel
from trocar.geometry.rotations import pose_of
from trocar.geometry.surface.coordinates import leaf_frame, locate, tilt
from trocar.geometry.surface.surface import Surface
from trocar.robot.dynamics import turn_between

U, V, D = range(3)
_NOWHERE = complex(math.nan, math.nan)


class Task:
    """Soft tissue may give way by more than its leaves allow. Below half of that, a point further up the
    probe's axis stands in for the tip. That point is then the one that has the set (u, v).
    """

    def __init__(self, surface: Surface, heading_rad: float) -> None:
        self.surface, self._heading_rad = surface, heading_rad
        self.coordinates = np.full(6, np.nan)
        """NaN while the probe is off the patch."""
        self.gradient = np.eye(6)
        """From the tip's velocity and turn rate to the coordinates' rates, with lengths in metres in both."""
        self.up = surface.survey([0.0, 0.0]).normals
        """The way that breathing moves the tissue."""
        self.anchor = _NOWHERE
        """The place whose frame the turn is measured from; until one is set, the place under the probe.

        Were the axis tied to the probe's own place, each slip in (u, v) would swing the whole arm.
        """
        self._frame, self._rates = np.eye(4), np.zeros((5, 3))
        self._last = np.eye(4), 0.0

    def measure(self, probe_to_base: Floats, risen_mm: float) -> bool:
        """Find the coordinates, on tissue that has risen by so much. False if there are none."""
        surface, found, self._last = self.surface, self.coordinates, (probe_to_base, risen_mm)
        if math.isnan(found[D]):
            found[:3] = surface.locate(probe_to_base[:3, 3] - risen_mm * self.up)
        _measure(
            surface.controls_mm,
            surface.tilts_rad,
            surface.knot_mm,
            self._heading_rad,
            self.anchor,
            probe_to_base,
            self.up,
            risen_mm,
            self._lift_mm(found.item(D)),
            self._frame,
            self._rates,
            found,
            self.gradient,
        )
        return not math.isnan(found[D])

    def drop_anchor(self) -> None:
        self.anchor = _NOWHERE
        self.measure(*self._last)

    def turn_rate(self, velocity_mm_s: complex) -> Floats:
        """Of the frame that the turn is measured from, when that moves in (u, v)."""
        return np.asarray(velocity_mm_s.real * self._rates[3] + velocity_mm_s.imag * self._rates[4])

    def pose(self, coordinates: Floats, risen_mm: float) -> Floats:
        u, v, d = coordinates[:3].tolist()
        upright = self.surface.pose(u, v, 0.0, self._heading_rad)
        pose, normal = self.surface.tilted(u, v, upright), upright[:3, 2]
        pose[:3, 3] += d * normal + risen_mm * self.up + self._lift_mm(d) * (normal - pose[:3, 2])
        pose[:3, :3] = pose_of(coordinates)[:3, :3] @ pose[:3, :3]
        return pose

    def _lift_mm(self, d: float) -> float:
        return max(self.surface.leaves_mm[0] / 2 - d, 0.0)


@kernel()
def _measure(
    controls: Floats,
    tilts: Floats,
    knot_mm: float,
    heading_rad: float,
    anchor: complex,
    probe: Floats,
    up: Floats,
    risen_mm: float,
    lift_mm: float,
    frame: Floats,
    rates: Floats,
    found: Floats,
    gradient: Floats,
) -> None:
    point = np.empty(3)
    for axis in range(3):
        point[axis] = probe[axis, 3] + lift_mm * probe[axis, 2] - risen_mm * up[axis]
    u, v, d = locate(controls, knot_mm, point, found[U], found[V])
    found[U], found[V], found[D] = u, v, d - lift_mm
    if math.isnan(d):
        return
    leaf_frame(controls, knot_mm, heading_rad, (u, v, d), frame, rates)
    for row in range(3):
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            gradient[row, axis] = rates[row, axis]
            gradient[row, 3 + axis] = (
                lift_mm / 1e3 * (probe[i, 2] * rates[row, j] - probe[j, 2] * rates[row, i])
            )
    if math.isfinite(anchor.real):
        u, v = anchor.real, anchor.imag
        leaf_frame(controls, knot_mm, heading_rad, (u, v, 0.0), frame, rates)
    # The tilt is in the frame and not in the set-point: away from zero, a rotation vector's rate is not the
    # turn rate, and the wrist's light joints then run away.
    tilt(tilts, knot_mm, u, v, frame, rates)
    found[3], found[4], found[5] = turn_between(frame, probe)
