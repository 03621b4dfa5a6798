"""Simulated images for the phantoms and for training."""

from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Doppler
from trocar.phantoms.rendering.examinations import Examination

__all__ = ["Doppler", "Examination", "Scanner"]
