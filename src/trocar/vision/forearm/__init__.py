"""A forearm in near-infrared stereo: a map of its veins, and its motion."""

from trocar.vision.forearm.cameras import Cameras
from trocar.vision.forearm.mapping import map_veins, skin_depth
from trocar.vision.forearm.registration import SIDE, Registration, skin_planes
from trocar.vision.forearm.tracking import ForearmTracker

__all__ = ["SIDE", "Cameras", "ForearmTracker", "Registration", "map_veins", "skin_depth", "skin_planes"]
