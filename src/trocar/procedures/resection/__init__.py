"""Find a lesion by scanning, and remove it with a tendon-steered laser while the organ breathes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
