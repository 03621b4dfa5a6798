"""A remote centre of motion: the port through which a link's axis must keep passing."""

import numpy as np

from trocar.core.arrays import Floats
from trocar.robot.chain import Chain, Vector, Z


class RemoteCentre:
    """`point_mm` is in the chain's base frame, and `axis` runs through the link's origin in its own frame."""

    def __init__(self, chain: Chain, link: str, point_mm: Vector, axis: Vector = Z) -> None:
        self._shaft = chain.up_to(link)
        self._point = np.array(point_mm)
        self._axis = np.array(axis) / np.linalg.norm(axis)

    def task(self, positions: Floats) -> tuple[Floats, Floats]:
        """The way from the shaft to the port, and the 3 x drives Jacobian of the shaft's sideways motion."""
        pose, jacobian = self._shaft.kinematics(positions)
        axis, offset = pose[:3, :3] @ self._axis, self._point - pose[:3, 3]
        across = np.eye(3) - np.outer(axis, axis)
        at_port = jacobian[:3] + np.cross(jacobian[3:].T, axis * (axis @ offset)).T
        return across @ offset, across @ at_port

    def distance_mm(self, positions: Floats) -> float:
        return float(np.linalg.norm(self.task(positions)[0]))
