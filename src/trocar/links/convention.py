"""A device's units and axes, and conversion between them and trocar's."""

import math
from collections.abc import Sequence

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.samples import Kind
from trocar.core.units import factor


class Convention:
    def __init__(
        self,
        *,
        length: str = "mm",
        angle: str = "rad",
        force: str = "n",
        acceleration: str = "m/s2",
        turn_rate: str = "rad/s",
        scalar_last: bool = False,
        prismatic_joints: Sequence[int] = (),
        flipped: bool = False,
    ) -> None:
        """`flipped` says that one side's x and y point left and back (LPS), and the other's do not (RAS)."""
        self.scalar_last = scalar_last
        """Whether the device lists a quaternion as x, y, z, w."""
        self.sizes = {
            "mm": factor(length, "mm"),
            "rad": factor(angle, "rad"),
            "n": factor(force, "n"),
            "m/s2": factor(acceleration, "m/s2"),
            "rad/s": factor(turn_rate, "rad/s"),
        }
        """The device's unit of each quantity, measured in trocar's."""
        self._prismatic = [joint - 1 for joint in prismatic_joints]
        self._flipped = flipped
        mm, newtons = self.sizes["mm"], self.sizes["n"]
        signs = np.array([-1.0, -1.0, 1.0] if flipped else [1.0, 1.0, 1.0])
        scales = {
            Kind.POINT: signs * mm,
            # Only the frame that a pose leads to is turned: the tool's own axes stay as they are.
            Kind.POSE: np.vstack([np.outer(signs, [1, 1, 1, mm]), np.ones(4)]),
            Kind.IMU: np.repeat([self.sizes["m/s2"], self.sizes["rad/s"]], 3),
            Kind.WRENCH: np.repeat([newtons, newtons * mm], 3),
        }
        self._scales = {kind: scale for kind, scale in scales.items() if (scale != 1).any()}

    def from_device(self, kind: Kind | None, value: Floats) -> Floats:
        return self._convert(kind, value, 1)

    def to_device(self, kind: Kind, value: Floats) -> Floats:
        return self._convert(kind, value, -1)

    def _convert(self, kind: Kind | None, value: Floats, direction: int) -> Floats:
        if kind is Kind.ORIENTATION and self._flipped:
            w, x, y, z = value.tolist()
            return np.multiply(direction, [-z, -y, x, w], dtype=np.float64)  # Half a turn about z.
        scale: Floats | None = None if kind is None else self._scales.get(kind)
        if kind is Kind.JOINTS:
            scale = np.array([self.sizes["mm" if i in self._prismatic else "rad"] for i in range(len(value))])
        if scale is None:
            return value
        with np.errstate(over="ignore", invalid="ignore"):  # What is not finite is rejected later.
            return value * scale if direction > 0 else value / scale


def all_finite(value: Floats) -> bool:
    return all(map(math.isfinite, value.ravel().tolist()))
