"""Hazards injected into the procedures on their phantoms, and judged by the ground truth."""

from trocar.studies.faults.judge import Harm
from trocar.studies.faults.scene import Faults, Guard, Rig, Scene, Script

__all__ = ["Faults", "Guard", "Harm", "Rig", "Scene", "Script"]
