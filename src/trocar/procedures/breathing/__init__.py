"""Locate a target that moves with breathing from a surrogate. See docs/procedures/breathing.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
