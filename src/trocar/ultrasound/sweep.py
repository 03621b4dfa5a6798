"""A recorded sweep into a volume."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from trocar.core.arrays import Floats
from trocar.core.errors import InputError, blamed_on
from trocar.core.files import PathLike
from trocar.core.frames import RAS_TO_LPS
from trocar.core.progress import with_progress
from trocar.core.samples import Kind
from trocar.estimation.poses import is_known
from trocar.formats.plus.config import ConfigPaths, PlusConfig
from trocar.formats.sources import open_source
from trocar.formats.tracking import Tracking
from trocar.formats.volumes import Volume
from trocar.ultrasound.reconstruction_settings import ReconstructionSettings
from trocar.ultrasound.reconstructor import Grid, Reconstructor

_CROP = "ImageToCroppedImage"


class Reconstruction(NamedTuple):
    volume: Volume
    transform: str
    """The one that placed the frames, such as `ImageToReference`."""
    frames: int
    frames_used: int
    measured_voxels: int
    """Those that a pixel reached; any others that are not zero were filled in."""


def reconstruct(
    sweep: PathLike,
    config: ConfigPaths,
    *,
    tracker: PathLike | None = None,
    lag_s: float = 0.0,
    reference_frame: str | None = None,
    poses: Mapping[str, str] | None = None,
    image: str | None = None,
    coordinates: Literal["lps", "ras"] | None = None,
    exact_mean: bool = False,
) -> Reconstruction:
    """Build the volume that a PLUS configuration describes, reading one frame at a time.

    Of several configurations, each adds to those before it.
    The frame at time t takes the pose at t + `lag_s`, from `tracker` if the poses are a file of their own.
    `poses` names streams that do not name their frames. `coordinates` says how the reference frame's axes
    are meant: as PLUS saves them (LPS), unless that frame is called RAS.
    """
    configuration = PlusConfig.load(config)
    settings = ReconstructionSettings.from_config(configuration)
    source = open_source(sweep)
    video = source.stream(image, Kind.IMAGE)
    if str(source.details.get("image_type")).startswith("RF"):
        raise InputError("it holds raw RF lines, not B-mode images", "Scan-convert it first", file=sweep)
    tracked = open_source(tracker) if tracker else source
    # How an image was cropped belongs to the image, so it is in the video's file and does not lag.
    crops = [
        replace(stream, time_s=stream.time_s + lag_s) for stream in source.streams if stream.name == _CROP
    ]
    tracking = Tracking(replace(tracked, streams=[*tracked.streams, *crops]), configuration, poses or {})
    time_s = source.timed(video).time_s + lag_s if tracker or lag_s else video.time_s
    reference_frame = reference_frame or settings.reference_coordinate_frame
    image_frame = settings.image_coordinate_frame
    if image_frame == "Image" and _CROP in tracking.streams:
        image_frame, settings = "CroppedImage", _cropped(settings, tracking.at(_CROP, time_s))
    name = f"{image_frame}To{reference_frame}"
    placed = tracking.at(name, time_s)
    used = video.valid & is_known(placed)
    used &= np.arange(len(video)) % settings.skip_interval == 0
    if not used.any():
        remedy = "Check that the tools were in view, and that images and poses are on one clock"
        raise InputError(f"no frame has both a valid image and a valid {name}", remedy, file=sweep)
    with blamed_on(configuration.holding("VolumeReconstruction").path):
        grid = None if settings.fixes_grid else Grid.around(placed[used], video.shape, settings)
        volume = Reconstructor(settings, grid, exact_mean=exact_mean)
        for index, frame in enumerate(with_progress(video.values(), "Reconstructing", len(video))):
            if used[index]:
                volume.add(frame, placed[index])
        if not (measured := np.count_nonzero(volume.weights)):
            raise InputError(
                "no pixel lies in the volume", "Check OutputOrigin, OutputExtent and the clipping"
            )
    voxels, index_to_mm = volume.volume()
    if (coordinates or reference_frame.lower()) == "ras":
        index_to_mm = RAS_TO_LPS @ index_to_mm
    return Reconstruction(Volume(voxels, index_to_mm), name, len(video), int(used.sum()), int(measured))


def _cropped(settings: ReconstructionSettings, crops: Floats) -> ReconstructionSettings:
    """The calibration and the clipping refer to the image as it was before PLUS cropped it."""
    shift = np.nanmedian(crops[:, :2, 3], axis=0).round().astype(int)
    moved = ("clip_rectangle_origin", "fan_origin_pixel")
    return settings.model_copy(
        update={name: tuple((getattr(settings, name) + shift).tolist()) for name in moved}
    )
