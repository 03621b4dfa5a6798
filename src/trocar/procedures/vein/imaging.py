"""The imaging that this procedure's face offers. A lazy face can name only modules of its own package."""

from trocar.vision.forearm import Cameras
from trocar.vision.vessels import Label, Segmenter, Sight, Vessel, evaluate, segment_files

__all__ = ["Cameras", "Label", "Segmenter", "Sight", "Vessel", "evaluate", "segment_files"]
