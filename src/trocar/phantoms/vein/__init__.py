"""A moving forearm with veins that tent, roll and collapse, under a cannulation robot."""

from trocar.phantoms.vein.bench import Setup, set_up
from trocar.phantoms.vein.tissues import MODELS, Tissue

__all__ = ["MODELS", "Setup", "Tissue", "set_up"]
