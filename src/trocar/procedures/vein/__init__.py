"""Finding veins and arteries in ultrasound and near-infrared images, and cannulating a vein."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
