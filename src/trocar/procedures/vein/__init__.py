"""Finding veins and arteries in ultrasound and near-infrared images, and cannulating a vein."""

from trocar.procedures.vein.evaluation import evaluate
from trocar.procedures.vein.files import segment_files
from trocar.procedures.vein.fitting import fit_files, fit_head
from trocar.procedures.vein.head import Cameras
from trocar.procedures.vein.segmenter import Segmenter, Sight, Vessel
from trocar.vision.vessels.labels import Label

__all__ = [
    "Cameras",
    "Label",
    "Segmenter",
    "Sight",
    "Vessel",
    "evaluate",
    "fit_files",
    "fit_head",
    "segment_files",
]
