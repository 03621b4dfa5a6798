"""Where each frame of a tracked sweep lies, in the coordinates of the volume that it would give."""

from typing import NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError
from trocar.core.files import PathLike
from trocar.core.frames import RAS_TO_LPS
from trocar.core.samples import Kind
from trocar.estimation.poses import is_known
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.tracking import Tracking


class PlacedSweep(NamedTuple):
    image_to_mm: Floats
    """For each frame, from (column, row, 0, 1) to LPS. NaN where the frame or its pose is invalid."""
    shape: tuple[int, ...]
    frame: str
    """Such as `Reference`."""


def place_sweep(sweep: PathLike, config: ConfigPaths | None = None) -> PlacedSweep:
    """In the frame that `VolumeReconstruction` names, or else Reference, or without one of those Tracker."""
    source, configuration = open_source(sweep), PlusConfig.load(config) if config else None
    video, tracking = source.stream(None, Kind.IMAGE), Tracking(source, configuration)
    section = "VolumeReconstruction"
    elements = list(configuration.holding(section).root.iter(section)) if configuration else []
    named = elements[0].attrib if elements else {}
    image = named.get("ImageCoordinateFrame", "Image")
    image = "CroppedImage" if image == "Image" and "ImageToCroppedImage" in tracking.streams else image
    frame = named.get(
        "ReferenceCoordinateFrame", "Reference" if "Reference" in tracking.frames else "Tracker"
    )
    placed = np.where(video.valid[:, None, None], tracking.at(f"{image}To{frame}", video.time_s), np.nan)
    if not is_known(placed).any():
        cause = f"no frame has both a valid image and a valid {image}To{frame}"
        raise InputError(cause, "Check that the tools were in view", file=source.path)
    return PlacedSweep(RAS_TO_LPS @ placed if frame.lower() == "ras" else placed, video.shape, frame)
