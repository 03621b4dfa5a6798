"""Serial chains, solving for their motion in order of priority, and the final limit gate."""

from trocar.robot.chain import Chain, Description, Drive, Joint
from trocar.robot.descriptions import constant_curvature, load_chain
from trocar.robot.gate import LimitGate
from trocar.robot.priorities import solve_in_order
from trocar.robot.remote_centre import RemoteCentre

__all__ = [
    "Chain",
    "Description",
    "Drive",
    "Joint",
    "LimitGate",
    "RemoteCentre",
    "constant_curvature",
    "load_chain",
    "solve_in_order",
]
