"""Laser ablation: depth against dose, fitted to measured cuts and followed over a site as it is cut."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
