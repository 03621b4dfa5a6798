"""Ultrasound sweeps at a set force (docs/scan.md), and volumes from tracked sweeps (docs/ultrasound.md)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
