"""A CO2 laser, its footswitch and scanner, and tissue to cut. All values are ours unless said otherwise."""

from trocar.phantoms.laser.rig import LaserPhantom
from trocar.phantoms.laser.source import trial_cut

__all__ = ["LaserPhantom", "trial_cut"]
