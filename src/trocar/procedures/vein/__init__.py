"""Finding veins and arteries in ultrasound and near-infrared images, and cannulating a vein."""

from trocar.procedures.vein.fitting import fit_files, fit_head
from trocar.procedures.vein.head import Cameras
from trocar.vision.vessels.evaluation import evaluate
from trocar.vision.vessels.files import segment_files
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.segmenter import Segmenter, Sight, Vessel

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
