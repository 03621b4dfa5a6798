"""Stereo, structured light and the networks' run-time side."""

from typing import TYPE_CHECKING

from trocar.core.discovery import lazy_exports

if TYPE_CHECKING:
    from trocar.formats.stereo_calibration import read_stereo_calibration as read_stereo_calibration
    from trocar.vision.lit_scenes import LitScene as LitScene
    from trocar.vision.lit_scenes import decode_scene as decode_scene
    from trocar.vision.lit_scenes import write_patterns as write_patterns
    from trocar.vision.pairs import Match as Match
    from trocar.vision.reconstruction import Reconstruction as Reconstruction
    from trocar.vision.reconstruction import StereoCamera as StereoCamera
    from trocar.vision.stereo import disparity as disparity
    from trocar.vision.stereo import match as match
    from trocar.vision.structured_light import Projector as Projector

# Imported on use, since OpenCV and Numba are slow to load.
_HOMES = {
    "LitScene": "vision.lit_scenes",
    "Match": "vision.pairs",
    "Projector": "vision.structured_light",
    "Reconstruction": "vision.reconstruction",
    "StereoCamera": "vision.reconstruction",
    "decode_scene": "vision.lit_scenes",
    "disparity": "vision.stereo",
    "match": "vision.stereo",
    "read_stereo_calibration": "formats.stereo_calibration",
    "write_patterns": "vision.lit_scenes",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(_HOMES)
