"""Ultrasound sweeps at a set force, and volumes from tracked sweeps. See docs/procedures/scan.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
