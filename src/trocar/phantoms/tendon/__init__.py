"""A simulated Micro-IGES-like tool, with its tracker, force sensor and master."""

from trocar.phantoms.tendon.phantom import TendonPhantom
from trocar.phantoms.tendon.rehearsal import record_calibration

__all__ = ["TendonPhantom", "record_calibration"]
