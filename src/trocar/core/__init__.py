"""The contracts that every part keeps. A plug-in needs little else."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
