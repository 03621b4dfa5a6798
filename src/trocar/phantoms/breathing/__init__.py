"""A breathing liver with a reference needle in it, an IMU on the needle and a tracker at the target."""

from trocar.phantoms.breathing.bench import Bench, Setup

__all__ = ["Bench", "Setup"]
