"""Vessels under an ultrasound probe: where they lie, their history, and whether they collapse."""

from trocar.ultrasound.vascular.collapse import Squeeze
from trocar.ultrasound.vascular.hand_press import HandPress
from trocar.ultrasound.vascular.head import Head
from trocar.ultrasound.vascular.lumens import Lumen, lumen_rows, lumens_in, outline_rows
from trocar.ultrasound.vascular.tracks import VesselTrack

__all__ = ["HandPress", "Head", "Lumen", "Squeeze", "VesselTrack", "lumen_rows", "lumens_in", "outline_rows"]
