"""Stereo, structured light and the networks' run-time side."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trocar.formats.stereo_calibration import read_stereo_calibration as read_stereo_calibration
    from trocar.vision.pairs import Match as Match
    from trocar.vision.reconstruction import Reconstruction as Reconstruction
    from trocar.vision.reconstruction import StereoCamera as StereoCamera
    from trocar.vision.stereo import disparity as disparity
    from trocar.vision.stereo import match as match

# Imported on use, since OpenCV and Numba are slow to load.
_HOMES = {
    "Match": "vision.pairs",
    "Reconstruction": "vision.reconstruction",
    "StereoCamera": "vision.reconstruction",
    "disparity": "vision.stereo",
    "match": "vision.stereo",
    "read_stereo_calibration": "formats.stereo_calibration",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"trocar.{_HOMES[name]}"), name)
