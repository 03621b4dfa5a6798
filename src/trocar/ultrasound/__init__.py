"""Ultrasound in space: probe calibration, volumes, outlines, and following a target."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
