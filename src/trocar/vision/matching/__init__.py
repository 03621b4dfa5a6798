"""The default stereo matcher: census costs, semi-global smoothing, a left-right check and a sub-pixel fit."""

from trocar.vision.matching.hints import Hint
from trocar.vision.matching.matcher import match

__all__ = ["Hint", "match"]
