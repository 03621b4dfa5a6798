"""Laser incision depth: fit it from measured cuts, predict it, plan it and gauge it live."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
